package messages

import (
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

type growingBlock struct {
	*rawjson.Object
	input []byte
}

// Assemble joins a stream's events into the whole message, unknown fields and blocks included.
func Assemble(stream []byte) ([]byte, error) {
	message, usage := &rawjson.Object{}, &rawjson.Object{}
	blocks := map[int64]*growingBlock{}
	err := sse.Each(stream, func(e sse.Event) error {
		event := gjson.ParseBytes(e.Data)
		index := event.Get("index").Int()
		switch event.Get("type").Str {
		case MessageStart:
			message, usage = rawjson.Copy(event.Get("message")), rawjson.Copy(event.Get("message.usage"))
		case BlockStart:
			blocks[index] = &growingBlock{Object: rawjson.Copy(event.Get("content_block"))}
		case BlockDelta:
			if blocks[index] == nil {
				blocks[index] = &growingBlock{Object: &rawjson.Object{}}
				blocks[index].SetString("type", "text")
			}
			blocks[index].add(event.Get("delta"))
		case MessageDelta:
			for key, value := range rawjson.Fields(event.Get("delta")) {
				message.Update(key.Str, value)
			}
			message.Update("context_management", event.Get("context_management"))
			for key, value := range rawjson.Fields(event.Get("usage")) {
				usage.Update(key.Str, value)
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var content [][]byte
	for _, index := range slices.Sorted(maps.Keys(blocks)) {
		block := blocks[index]
		// Input that max_tokens cut short stays empty, as it does in a whole answer.
		if rawjson.IsObject(block.input) {
			block.Set("input", block.input)
		}
		content = append(content, block.Bytes())
	}
	message.Set("content", rawjson.Array(content))
	message.Set("usage", usage.Bytes())
	return message.Bytes(), nil
}

func (b *growingBlock) add(delta gjson.Result) {
	for key, value := range rawjson.Fields(delta) {
		switch key.Str {
		case "type":
		case "partial_json":
			b.input = append(b.input, value.Str...)
		case "citation":
			b.Extend("citations", gjson.Parse("["+value.Raw+"]"))
		default:
			b.Extend(key.Str, value)
		}
	}
}
