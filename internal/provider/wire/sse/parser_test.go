package sse

import (
	"errors"
	"slices"
	"strings"
	"testing"
)

type seen struct{ name, data string }

func parse(stream string, pieceSize, limit int) (events []seen, err error) {
	p := Parser{Limit: limit}
	emit := func(e Event) error { //nolint:unparam // the parser sets the signature
		events = append(events, seen{e.Name, string(e.Data)})
		return nil
	}
	for piece := range slices.Chunk([]byte(stream), pieceSize) {
		if err := p.Feed(piece, emit); err != nil {
			return events, err
		}
	}
	err = p.Close(emit)
	return events, err
}

var spellings = map[string]struct {
	stream string
	want   []seen
}{
	"LF":                 {"event: a\ndata: 1\n\ndata: 2\n\n", []seen{{"a", "1"}, {"", "2"}}},
	"CRLF":               {"event: a\r\ndata: 1\r\n\r\ndata: 2\r\n\r\n", []seen{{"a", "1"}, {"", "2"}}},
	"CR":                 {"event: a\rdata: 1\r\rdata: 2\r\r", []seen{{"a", "1"}, {"", "2"}}},
	"byte-order mark":    {"\ufeffdata: 1\n\n", []seen{{"", "1"}}},
	"no space":           {"event:a\ndata:1\n\n", []seen{{"a", "1"}}},
	"several data lines": {"data: 1\ndata\ndata:  2\n\n", []seen{{"", "1\n\n 2"}}},
	"comments and ids":   {": hi\n\nid: 7\nretry: 5\ndata: 1\n: more\n\n", []seen{{"", "1"}}},
	"empty data":         {"event: a\ndata:\n\n\n\ndata: 1\n\n", []seen{{"", "1"}}},
	"no last blank line": {"data: 1\n\ndata: [DONE]", []seen{{"", "1"}, {"", "[DONE]"}}},
	"error field":        {"error: {}\n\n", []seen{{"error", "{}"}}},
	"HTML":               {"<html>\n<body>Bad gateway</body>\n\n</html>", nil},
}

func TestAnySpellingInAnyPieces(t *testing.T) {
	for name, c := range spellings {
		for size := 1; size <= len(c.stream); size++ {
			if got, err := parse(c.stream, size, 100); err != nil || !slices.Equal(got, c.want) {
				t.Errorf("%s in pieces of %d: got %q, %v; want %q", name, size, got, err, c.want)
			}
		}
	}
}

func TestLimitBoundsOneEvent(t *testing.T) {
	for stream, want := range map[string]error{
		strings.Repeat("data: 1234567890\n\n", 50): nil,
		"data: 12345678901\n\n":                    ErrTooLarge,
		strings.Repeat("data: 1\n", 50):            ErrTooLarge,
		strings.Repeat("x", 50):                    ErrTooLarge,
	} {
		if _, err := parse(stream, 7, 10); !errors.Is(err, want) {
			t.Errorf("%.30q: got %v, want %v", stream, err, want)
		}
	}
}

// FuzzParser checks that the pieces' size changes nothing, and that the normal form reads back the same.
func FuzzParser(f *testing.F) {
	for _, c := range spellings {
		f.Add(c.stream, uint8(2), uint8(100))
	}
	f.Fuzz(func(t *testing.T, stream string, size, limit uint8) {
		whole, wholeErr := parse(stream, len(stream)+1, int(limit))
		pieces, err := parse(stream, int(size)+1, int(limit))
		if !slices.Equal(whole, pieces) || !errors.Is(err, wholeErr) {
			t.Fatalf("whole: %q, %v; in pieces: %q, %v", whole, wholeErr, pieces, err)
		}
		var normal []byte
		for _, e := range whole {
			if len(e.data) > int(limit) {
				t.Fatalf("an event of %d bytes passed the limit of %d", len(e.data), limit)
			}
			normal = Event{e.name, []byte(e.data)}.Append(normal)
		}
		again, err := parse(string(normal), len(normal)+1, len(normal))
		if err != nil || !slices.Equal(again, whole) || strings.Count(string(normal), "\n\n") != len(whole) {
			t.Fatalf("%q read back as %q, %v; want %q", normal, again, err, whole)
		}
	})
}
