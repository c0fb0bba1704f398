package wire

import "bytes"

// SplitEvents cuts events in normal form apart. Each part ends in its blank line and shares the
// memory of events.
func SplitEvents(events []byte) [][]byte {
	parts := bytes.SplitAfter(events, []byte("\n\n"))
	if last := len(parts) - 1; len(parts[last]) == 0 {
		return parts[:last]
	}
	return parts
}
