package batchfile

import (
	"bufio"
	"bytes"
	"regexp"
)

// requestsOpening starts the body that Anthropic's users send to make a batch.
var requestsOpening = regexp.MustCompile(`^\s*\{\s*"requests"\s*:\s*\[`)

// splitter returns how a file is divided into requests, and skips what comes before the first.
func splitter(file *bufio.Reader) bufio.SplitFunc {
	start, _ := file.Peek(256) // an error comes again at the next read
	opening := requestsOpening.Find(start)
	if opening == nil {
		return bufio.ScanLines
	}
	_, _ = file.Discard(len(opening)) // those bytes are buffered
	return new(listSplitter).split
}

// listSplitter yields each item of a JSON list as one line. It finds only where an item ends, and leaves the checking to others.
type listSplitter struct {
	// scanned is how much of the present item has been looked at.
	scanned, depth           int
	inString, escaped, ended bool
}

func (s *listSplitter) split(data []byte, atEOF bool) (advance int, item []byte, err error) {
	if s.ended {
		return len(data), nil, nil
	}
	for ; s.scanned < len(data); s.scanned++ {
		switch c := data[s.scanned]; {
		case s.escaped:
			s.escaped = false
		case s.inString:
			s.escaped, s.inString = c == '\\', c != '"'
		case c == '"':
			s.inString = true
		case c == '\n' || c == '\r':
			data[s.scanned] = ' '
		case c == '{' || c == '[':
			s.depth++
		case s.depth > 0 && (c == '}' || c == ']'):
			s.depth--
		case s.depth == 0 && (c == ',' || c == ']'):
			end := s.scanned
			s.scanned, s.ended = 0, c == ']'
			return end + 1, data[:end], nil
		}
	}
	if !atEOF {
		return 0, nil, nil
	}
	s.ended = true // the list is cut off, which must not pass for its end
	return len(data), append(bytes.Clone(data), ','), nil
}
