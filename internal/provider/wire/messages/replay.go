package messages

import (
	"fmt"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Replay turns a whole message into a stream, with one delta for each text and each tool's input.
func Replay(whole gjson.Result) []byte {
	var stream []byte
	emit := func(kind, fields string, args ...any) {
		data := fmt.Appendf(nil, `{"type":"`+kind+`"`+fields+"}", args...)
		stream = sse.Event{Name: kind, Data: data}.Append(stream)
	}
	start, end := rawjson.Copy(whole), &rawjson.Object{}
	start.Set("content", rawjson.Array(nil))
	for _, key := range [...]string{"stop_reason", "stop_sequence", "stop_details"} {
		if value := whole.Get(key); value.Exists() {
			start.Set(key, []byte("null"))
			end.Update(key, value)
		}
	}
	emit(MessageStart, `,"message":%s`, start.Bytes())
	for i, block := range whole.Get("content").Array() {
		opening, delta := splitBlock(block)
		emit(BlockStart, `,"index":%d,"content_block":%s`, i, opening)
		if delta != nil {
			emit(BlockDelta, `,"index":%d,"delta":%s`, i, delta)
		}
		emit(BlockStop, `,"index":%d`, i)
	}
	emit(MessageDelta, `,"delta":%s,"usage":%s`, end.Bytes(), rawjson.Copy(whole.Get("usage")).Bytes())
	emit(MessageStop, "")
	return stream
}

func splitBlock(block gjson.Result) (opening, delta []byte) {
	first, rest := rawjson.Copy(block), &rawjson.Object{}
	switch kind := block.Get("type").Str; kind {
	case "text", "thinking":
		first.SetString(kind, "")
		rest.SetString("type", kind+"_delta")
		rest.SetString(kind, block.Get(kind).Str)
	case "tool_use":
		first.Set("input", []byte("{}"))
		rest.SetString("type", "input_json_delta")
		rest.SetString("partial_json", block.Get("input").Raw)
	default:
		return first.Bytes(), nil
	}
	return first.Bytes(), rest.Bytes()
}
