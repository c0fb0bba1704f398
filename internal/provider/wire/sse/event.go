// Package sse reads and writes server-sent events.
package sse

import "bytes"

// Event is one event. Ids, retry times and comments are not kept.
type Event struct {
	Name string
	Data []byte
}

// Append writes the event in its normal form: LF endings, one space after each colon, a blank line last.
func (e Event) Append(dst []byte) []byte {
	if e.Name != "" {
		dst = append(append(append(dst, "event: "...), e.Name...), '\n')
	}
	for line := range bytes.SplitSeq(e.Data, []byte("\n")) {
		dst = append(append(append(dst, "data: "...), line...), '\n')
	}
	return append(dst, '\n')
}
