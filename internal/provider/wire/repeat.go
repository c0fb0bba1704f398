package wire

import (
	"bytes"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// maxRepeated bounds the event that is kept for comparing.
const maxRepeated = 1 << 10

// textEvent is an event with one piece of text. Most events of a stream repeat the one before but for that text, and
// such an event need not be read.
type textEvent struct {
	// sentName is the provider's name for the event, and name the one that the caller gets.
	sentName, name string
	// before and after stand around the text's JSON string. before is empty if there is no event to compare with.
	before, after []byte
}

func (e *textEvent) forget() { e.before = e.before[:0] }

func (e *textEvent) remember(sentName string, event *sse.Event, text gjson.Result) {
	if len(event.Data) <= maxRepeated && text.Index > 0 {
		e.sentName, e.name = sentName, strings.Clone(event.Name) // it may point into the event's data
		e.before = append(e.before[:0], event.Data[:text.Index]...)
		e.after = append(e.after[:0], event.Data[text.Index+len(text.Raw):]...)
	}
}

// repeatedBy returns the text of an event that differs from this one in nothing else.
func (e *textEvent) repeatedBy(event *sse.Event) (text gjson.Result, repeats bool) {
	rest, begins := bytes.CutPrefix(event.Data, e.before)
	quoted, ends := bytes.CutSuffix(rest, e.after)
	if len(e.before) == 0 || event.Name != e.sentName || !begins || !ends || !bytes.HasPrefix(quoted, []byte(`"`)) || !gjson.ValidBytes(quoted) {
		return text, false
	}
	return rawjson.View(quoted), true
}
