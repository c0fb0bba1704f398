package wire

import (
	"bytes"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/chat"
)

// SplitEvents cuts events in normal form apart. Each part ends in its blank line and shares the
// memory of events.
func SplitEvents(events []byte) [][]byte {
	parts := bytes.SplitAfter(events, []byte("\n\n"))
	if last := len(parts) - 1; len(parts[last]) == 0 {
		return parts[:last]
	}
	return parts
}

// EndsStream reports whether the last of these events, in normal form, tells a reader that the answer is whole.
func EndsStream(events []byte) bool {
	const field = "data: "
	events = bytes.TrimRight(events, "\n")
	data, _ := bytes.CutPrefix(events[bytes.LastIndexByte(events, '\n')+1:], []byte(field))
	switch gjson.GetBytes(data, "type").Str {
	case "message_stop", "response.completed", "response.incomplete":
		return true
	default:
		return string(data) == chat.Done
	}
}
