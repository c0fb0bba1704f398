package rawjson

import (
	"iter"
	"strconv"
	"strings"
	"unsafe"
)

// Value is valid JSON, read in place. The empty Value is a missing one. Unlike gjson it never decodes a string that
// it only passes, so reading a prompt copies none of it.
type Value string

// Of reads JSON that is Valid. What is taken from the result must be cloned if it is to outlive the bytes.
func Of(json []byte) Value {
	return Value(strings.TrimSpace(unsafe.String(unsafe.SliceData(json), len(json))))
}

// ObjectIn returns the JSON object that a text spells, if it is one.
func ObjectIn(text string) (Value, bool) {
	if !IsObject(unsafe.Slice(unsafe.StringData(text), len(text))) {
		return "", false
	}
	return Value(strings.TrimSpace(text)), true
}

// IsNull is also true of a missing value.
func (v Value) IsNull() bool { return v == "" || v == "null" }

// IsObject reports whether the value is an object.
func (v Value) IsObject() bool { return v != "" && v[0] == '{' }

// IsList reports whether the value is a list.
func (v Value) IsList() bool { return v != "" && v[0] == '[' }

// IsString reports whether the value is a string.
func (v Value) IsString() bool { return v != "" && v[0] == '"' }

// IsEmpty reports whether the value is missing, null, or a string, list or object with nothing in it.
func (v Value) IsEmpty() bool {
	return v.IsNull() || v == `""` || (v.IsList() || v.IsObject()) && skipSpace(v, 1) == len(v)-1
}

// Text returns a string's text, and nothing for any other value.
func (v Value) Text() Text {
	if !v.IsString() {
		return ""
	}
	return Text(v[1 : len(v)-1])
}

// Str returns a string decoded, and nothing for any other value.
func (v Value) Str() string { return v.Text().Decode() }

// Number returns a number, and whether the value is one.
func (v Value) Number() (float64, bool) {
	if v == "" || v[0] != '-' && (v[0] < '0' || v[0] > '9') {
		return 0, false
	}
	number, err := strconv.ParseFloat(string(v), 64)
	return number, err == nil
}

// Get follows a path of field names.
func (v Value) Get(path ...string) Value {
	if len(path) == 0 {
		return v
	}
	for name, value := range v.Fields {
		if name == path[0] {
			return value.Get(path[1:]...)
		}
	}
	return ""
}

// Fields yields an object's fields, and nothing for any other value.
func (v Value) Fields(yield func(string, Value) bool) {
	if !v.IsObject() {
		return
	}
	for at := skipSpace(v, 1); at < len(v)-1; {
		nameEnd := endOf(v, at)
		start := skipSpace(v, skipSpace(v, nameEnd)+1)
		end := endOf(v, start)
		if !yield(v[at:nameEnd].Str(), v[start:end]) {
			return
		}
		at = skipSpace(v, skipSpace(v, end)+1)
	}
}

// Items yields a list's items, and nothing for any other value.
func (v Value) Items() iter.Seq2[int, Value] {
	return func(yield func(int, Value) bool) {
		if !v.IsList() {
			return
		}
		for i, at := 0, skipSpace(v, 1); at < len(v)-1; i++ {
			end := endOf(v, at)
			if !yield(i, v[at:end]) {
				return
			}
			at = skipSpace(v, skipSpace(v, end)+1)
		}
	}
}

func skipSpace(v Value, at int) int {
	for at < len(v) && v[at] <= ' ' {
		at++
	}
	return at
}

// endOf returns where the value that starts there ends.
func endOf(v Value, at int) int {
	for depth := 0; at < len(v); at++ {
		switch c := v[at]; {
		case c == '"':
			at = closingQuote(v, at)
			if depth == 0 {
				return at + 1
			}
		case c == '{' || c == '[':
			depth++
		case depth == 0 && (c == ',' || c == '}' || c == ']' || c <= ' '):
			return at
		case c == '}' || c == ']':
			depth--
			if depth == 0 {
				return at + 1
			}
		}
	}
	return len(v)
}

func closingQuote(v Value, at int) int {
	for {
		next := strings.IndexByte(string(v[at+1:]), '"')
		if next < 0 {
			return len(v) - 1
		}
		at += next + 1
		backslashes := 0
		for v[at-1-backslashes] == '\\' {
			backslashes++
		}
		if backslashes%2 == 0 {
			return at
		}
	}
}
