package sse

import (
	"bytes"
	"errors"
)

// ErrTooLarge means that one event is above the parser's limit.
var ErrTooLarge = errors.New("event is too large")

const (
	byteOrderMark = "\xef\xbb\xbf"
	// fieldRoom lets a line exceed the limit by its field's name.
	fieldRoom = 16
)

// Parser turns the pieces of a stream into events, wherever the pieces happen to end. The caller feeds it bytes,
// and so knows when everything received has been parsed and can be flushed.
type Parser struct {
	// Limit bounds one event's data, in bytes.
	Limit int

	partial []byte // the start of a line whose end is still to come
	name    string
	data    []byte // each line followed by LF
	begun   bool
	afterCR bool
}

// Feed calls emit for each event that piece completes. The event's data is valid only during the call.
func (p *Parser) Feed(piece []byte, emit func(Event) error) error {
	for len(piece) > 0 {
		if p.afterCR {
			piece, p.afterCR = bytes.TrimPrefix(piece, []byte("\n")), false
			continue
		}
		end := lineEnd(piece)
		if len(p.partial)+end-fieldRoom > p.Limit {
			return ErrTooLarge
		}
		line := piece[:end]
		if end == len(piece) {
			p.partial = append(p.partial, line...)
			return nil
		}
		if len(p.partial) > 0 {
			line = append(p.partial, line...)
			p.partial = line[:0]
		}
		piece, p.afterCR = piece[end+1:], piece[end] == '\r'
		if err := p.takeLine(line, emit); err != nil {
			return err
		}
	}
	return nil
}

// lineEnd returns where the first CR or LF is, or else the length. Two searches are much faster than one IndexAny.
// They go a span at a time, so that a stream with only CRs is not searched to its end for each line.
func lineEnd(piece []byte) int {
	const span = 512
	for start := 0; start < len(piece); start += span {
		part := piece[start:min(start+span, len(piece))]
		line, _, foundLF := bytes.Cut(part, []byte{'\n'})
		line, _, foundCR := bytes.Cut(line, []byte{'\r'})
		if foundLF || foundCR {
			return start + len(line)
		}
	}
	return len(piece)
}

// Close emits a last event that lacks its blank line, as some servers send it.
func (p *Parser) Close(emit func(Event) error) error {
	p.afterCR = false
	return p.Feed([]byte("\n\n"), emit)
}

func (p *Parser) takeLine(line []byte, emit func(Event) error) error {
	if !p.begun {
		line, p.begun = bytes.TrimPrefix(line, []byte(byteOrderMark)), true
	}
	if len(line) == 0 {
		event := Event{p.name, bytes.TrimSuffix(p.data, []byte("\n"))}
		p.name, p.data = "", p.data[:0]
		if len(bytes.TrimSpace(event.Data)) == 0 {
			return nil
		}
		return emit(event)
	}
	field, value, _ := bytes.Cut(line, []byte(":"))
	value = bytes.TrimPrefix(value, []byte(" "))
	switch string(field) {
	case "event":
		p.name = string(value)
	case "error": // how llama.cpp once reported a failure
		p.name = "error"
		fallthrough
	case "data":
		if len(p.data)+len(value) > p.Limit {
			return ErrTooLarge
		}
		p.data = append(append(p.data, value...), '\n')
	}
	return nil
}

// Each calls emit for each event of a stream that is wholly in memory.
func Each(stream []byte, emit func(Event) error) error {
	p := Parser{Limit: len(stream)}
	if err := p.Feed(stream, emit); err != nil {
		return err
	}
	return p.Close(emit)
}
