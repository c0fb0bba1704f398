package chat

import (
	"strconv"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Replay turns a whole chat or text completion into a stream: its choices, then its usage.
func Replay(whole gjson.Result) []byte {
	chunk := rawjson.Copy(whole, "usage")
	var choices [][]byte
	for _, choice := range whole.Get("choices").Array() {
		part := rawjson.Copy(choice, "message")
		if message := choice.Get("message"); message.IsObject() {
			chunk.SetString("object", "chat.completion.chunk")
			part.Set("delta", asDelta(message))
		}
		choices = append(choices, part.Bytes())
	}
	chunk.Set("choices", rawjson.Array(choices))
	stream := sse.Event{Data: chunk.Bytes()}.Append(nil)
	if usage := whole.Get("usage"); usage.IsObject() {
		chunk.Set("choices", rawjson.Array(nil))
		chunk.Update("usage", usage)
		stream = sse.Event{Data: chunk.Bytes()}.Append(stream)
	}
	return sse.Event{Data: []byte(Done)}.Append(stream)
}

func asDelta(message gjson.Result) []byte {
	delta := rawjson.Copy(message, "tool_calls")
	var calls [][]byte
	for i, call := range message.Get("tool_calls").Array() {
		numbered := rawjson.Copy(call)
		numbered.Set("index", []byte(strconv.Itoa(i)))
		calls = append(calls, numbered.Bytes())
	}
	if calls != nil {
		delta.Set("tool_calls", rawjson.Array(calls))
	}
	return delta.Bytes()
}
