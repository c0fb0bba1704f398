// Package responses reads and writes OpenAI's Responses.
package responses

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// The events that end a stream with an answer.
const (
	Completed  = "response.completed"
	Incomplete = "response.incomplete"
)

// Assemble returns the response that a stream's last event holds.
func Assemble(stream []byte) ([]byte, error) {
	whole := []byte("{}")
	err := sse.Each(stream, func(event sse.Event) error {
		if response := gjson.GetBytes(event.Data, "response"); response.IsObject() {
			whole = []byte(response.Raw)
		}
		return nil
	})
	return whole, err
}

type replay struct {
	stream   []byte
	sequence int
}

func (r *replay) emit(kind, fields string, args ...any) {
	data := fmt.Appendf(nil, `{"type":%q,"sequence_number":%d,%s}`, kind, r.sequence, fmt.Sprintf(fields, args...))
	r.stream = sse.Event{Name: kind, Data: data}.Append(r.stream)
	r.sequence++
}

// Replay turns a whole response into a stream, with one delta for each text and each call's arguments.
// A response that has not ended gives a stream that does not end either.
func Replay(whole gjson.Result) []byte {
	var r replay
	created := rawjson.Copy(whole, "usage")
	created.SetString("status", "in_progress")
	created.Set("output", rawjson.Array(nil))
	r.emit("response.created", `"response":%s`, created.Bytes())
	for i, item := range whole.Get("output").Array() {
		r.item(i, item)
	}
	if kind := "response." + whole.Get("status").Str; kind == Completed || kind == Incomplete {
		r.emit(kind, `"response":%s`, rawjson.Copy(whole).Bytes())
	}
	return r.stream
}

func (r *replay) item(index int, item gjson.Result) {
	place := fmt.Sprintf(`"item_id":%s,"output_index":%d`, quote(item.Get("id")), index)
	kind, opening := item.Get("type").Str, rawjson.Copy(item)
	switch kind {
	case "message":
		opening.Set("content", rawjson.Array(nil))
	case "function_call":
		opening.SetString("arguments", "")
	}
	r.emit("response.output_item.added", `"output_index":%d,"item":%s`, index, opening.Bytes())
	switch kind {
	case "message":
		for i, part := range item.Get("content").Array() {
			r.part(fmt.Sprintf(`%s,"content_index":%d`, place, i), part)
		}
	case "function_call":
		r.text("response.function_call_arguments", place, "arguments", item)
	}
	r.emit("response.output_item.done", `"output_index":%d,"item":%s`, index, rawjson.Copy(item).Bytes())
}

func (r *replay) part(place string, part gjson.Result) {
	kind, opening := part.Get("type").Str, rawjson.Copy(part)
	field, streamed := strings.TrimPrefix(kind, "output_"), kind == "output_text" || kind == "refusal"
	if streamed {
		opening.SetString(field, "")
	}
	r.emit("response.content_part.added", `%s,"part":%s`, place, opening.Bytes())
	if streamed {
		r.text("response."+kind, place+`,"logprobs":[]`, field, part)
	}
	r.emit("response.content_part.done", `%s,"part":%s`, place, rawjson.Copy(part).Bytes())
}

func (r *replay) text(kind, place, field string, owner gjson.Result) {
	text := quote(owner.Get(field))
	r.emit(kind+".delta", `%s,"delta":%s`, place, text)
	r.emit(kind+".done", `%s,%q:%s`, place, field, text)
}

func quote(text gjson.Result) []byte { return gjson.AppendJSONString(nil, text.Str) }
