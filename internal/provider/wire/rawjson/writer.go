package rawjson

import (
	"slices"
	"strconv"
	"strings"
)

// Writer appends JSON on one line, in the order of its calls. An empty key stands for a list's item or the
// outermost value. Keys are written as they are, except by Field.
type Writer struct {
	Bytes   []byte
	closers []byte
}

func (w *Writer) key(key string) {
	if len(w.closers) > 0 {
		if last := w.Bytes[len(w.Bytes)-1]; last != '{' && last != '[' && last != ':' {
			w.Bytes = append(w.Bytes, ',')
		}
	}
	if key != "" {
		w.Bytes = append(append(append(w.Bytes, '"'), key...), '"', ':')
	}
}

func (w *Writer) open(key string, opener, closer byte) *Writer {
	w.key(key)
	w.Bytes, w.closers = append(w.Bytes, opener), append(w.closers, closer)
	return w
}

// Field writes a name that comes from outside. Its value follows with an empty key.
func (w *Writer) Field(name string) *Writer {
	w.String("", name)
	w.Bytes = append(w.Bytes, ':')
	return w
}

// Object opens an object, which End closes.
func (w *Writer) Object(key string) *Writer { return w.open(key, '{', '}') }

// Typed opens an object, and writes its type.
func (w *Writer) Typed(key, kind string) *Writer { return w.Object(key).String("type", kind) }

// List opens a list, which End closes.
func (w *Writer) List(key string) *Writer { return w.open(key, '[', ']') }

// Quote opens a string, which More adds to and End closes.
func (w *Writer) Quote(key string) *Writer { return w.open(key, '"', '"') }

// More adds to the open string.
func (w *Writer) More(text Text) *Writer {
	w.Bytes = append(w.Bytes, text...)
	return w
}

// End closes what was opened last.
func (w *Writer) End() *Writer {
	last := len(w.closers) - 1
	w.Bytes, w.closers = append(w.Bytes, w.closers[last]), w.closers[:last]
	return w
}

// Text writes the texts as one string.
func (w *Writer) Text(key string, texts ...Text) *Writer {
	w.Quote(key)
	for _, text := range texts {
		w.More(text)
	}
	return w.End()
}

// TextIf writes a text unless it is empty.
func (w *Writer) TextIf(key string, text Text) *Writer {
	if text == "" {
		return w
	}
	return w.Text(key, text)
}

// String writes a string.
func (w *Writer) String(key, s string) *Writer { return w.Text(key, Escape(s)) }

// Int writes a number.
func (w *Writer) Int(key string, n int64) *Writer {
	w.key(key)
	w.Bytes = strconv.AppendInt(w.Bytes, n, 10)
	return w
}

// Bool writes true or false.
func (w *Writer) Bool(key string, b bool) *Writer { return w.Raw(key, Value(strconv.FormatBool(b))) }

// Raw writes a value, unless it is missing.
func (w *Writer) Raw(key string, value Value) *Writer {
	if value == "" {
		return w
	}
	w.key(key)
	start := len(w.Bytes)
	w.Bytes = append(w.Bytes, value...)
	// In valid JSON a line break can only be white space.
	if strings.Contains(string(value), "\n") || strings.Contains(string(value), "\r") {
		w.Bytes = w.Bytes[:start+len(slices.DeleteFunc(w.Bytes[start:], func(c byte) bool { return c == '\n' || c == '\r' }))]
	}
	return w
}

// Event begins a server-sent event whose data is an object. If it has a name, that is also its type.
func (w *Writer) Event(name string) *Writer {
	if name == "" {
		w.Bytes = append(w.Bytes, "data: "...)
		return w.Object("")
	}
	w.Bytes = append(append(append(w.Bytes, "event: "...), name...), "\ndata: "...)
	return w.Typed("", name)
}

// EndEvent closes all that is open, and ends the event.
func (w *Writer) EndEvent() { w.Bytes = append(w.Finish(), "\n\n"...) }

// Finish closes all that is open, and returns the bytes.
func (w *Writer) Finish() []byte {
	for len(w.closers) > 0 {
		w.End()
	}
	return w.Bytes
}
