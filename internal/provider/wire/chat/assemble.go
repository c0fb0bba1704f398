package chat

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Assemble joins the chunks of a chat or text completion into the whole answer, unknown fields included.
func Assemble(stream []byte) ([]byte, error) {
	var whole rawjson.Object
	choices := map[int64]*growingChoice{}
	err := sse.Each(stream, func(event sse.Event) error {
		for key, value := range rawjson.Fields(gjson.ParseBytes(event.Data)) {
			if key.Str != "choices" && key.Str != "obfuscation" {
				whole.Update(key.Str, value)
			}
		}
		for _, part := range gjson.GetBytes(event.Data, "choices").Array() {
			index := part.Get("index").Int()
			if choices[index] == nil {
				choices[index] = &growingChoice{}
			}
			if err := choices[index].add(part); err != nil {
				return err
			}
		}
		return nil
	})
	if err != nil {
		return nil, err
	}
	var list [][]byte
	object := "text_completion"
	for _, index := range slices.Sorted(maps.Keys(choices)) {
		list = append(list, choices[index].encode())
		if choices[index].isChat {
			object = "chat.completion"
		}
	}
	whole.SetString("object", object)
	whole.Set("choices", rawjson.Array(list))
	return whole.Bytes(), nil
}

type growingChoice struct {
	fields, message, logprobs rawjson.Object
	calls                     []*growingCall
	counter                   CallCounter
	isChat, hasLogprobs       bool
}

type growingCall struct{ fields, function rawjson.Object }

func (c *growingChoice) add(part gjson.Result) error {
	for key, value := range rawjson.Fields(part) {
		switch {
		case key.Str == "delta":
			if err := c.addDelta(value); err != nil {
				return err
			}
		case key.Str == "text":
			c.fields.Extend(key.Str, value)
		case key.Str == "logprobs" && value.IsObject():
			c.hasLogprobs = true
			for name, list := range rawjson.Fields(value) {
				c.logprobs.Extend(name.Str, list)
			}
		default:
			c.fields.Update(key.Str, value)
		}
	}
	return nil
}

func (c *growingChoice) addDelta(delta gjson.Result) error {
	if !c.isChat {
		c.isChat = true
		c.message.SetString("role", "assistant")
		c.message.Set("content", []byte("null"))
	}
	for key, value := range rawjson.Fields(delta) {
		switch key.Str {
		case "role":
		case "tool_calls":
			for _, fragment := range value.Array() {
				if err := c.addCall(fragment); err != nil {
					return err
				}
			}
		default:
			c.message.Extend(key.Str, value)
		}
	}
	return nil
}

func (c *growingChoice) addCall(raw gjson.Result) error {
	var fragment ToolCall
	if err := json.Unmarshal([]byte(raw.Raw), &fragment); err != nil {
		return err
	}
	number := c.counter.Number(fragment)
	if number == len(c.calls) {
		c.calls = append(c.calls, &growingCall{})
	}
	call := c.calls[number]
	for key, value := range rawjson.Fields(raw) {
		if key.Str != "index" && key.Str != "function" {
			call.fields.Update(key.Str, value)
		}
	}
	call.function.Update("name", raw.Get("function.name"))
	call.function.Extend("arguments", raw.Get("function.arguments"))
	return nil
}

func (c *growingChoice) encode() []byte {
	var calls [][]byte
	for _, call := range c.calls {
		call.fields.Set("function", call.function.Bytes())
		calls = append(calls, call.fields.Bytes())
	}
	if calls != nil {
		c.message.Set("tool_calls", rawjson.Array(calls))
	}
	if c.isChat {
		c.fields.Set("message", c.message.Bytes())
	}
	if c.hasLogprobs {
		c.fields.Set("logprobs", c.logprobs.Bytes())
	}
	return c.fields.Bytes()
}
