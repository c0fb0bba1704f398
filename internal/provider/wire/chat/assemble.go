package chat

import (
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
			choices[index].add(part)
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
	oldCall, audio            *rawjson.Object
	calls                     []*growingCall
	counter                   callCounter
	isChat, hasLogprobs       bool
}

type growingCall struct {
	fields, function rawjson.Object
	custom           *rawjson.Object
}

func (c *growingChoice) add(part gjson.Result) {
	for key, value := range rawjson.Fields(part) {
		switch {
		case key.Str == "delta":
			c.addDelta(value)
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
}

func (c *growingChoice) addDelta(delta gjson.Result) {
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
				c.addCall(fragment)
			}
		case "function_call":
			grow(&c.oldCall, value, "arguments")
		case "audio":
			grow(&c.audio, value, "data", "transcript")
		default:
			c.message.Extend(key.Str, value)
		}
	}
}

// grow adds a delta to an object, of whose fields those named come in pieces.
func grow(object **rawjson.Object, delta gjson.Result, inPieces ...string) {
	for key, value := range rawjson.Fields(delta) {
		if *object == nil {
			*object = &rawjson.Object{}
		}
		if slices.Contains(inPieces, key.Str) {
			(*object).Extend(key.Str, value)
		} else {
			(*object).Update(key.Str, value)
		}
	}
}

func (c *growingChoice) addCall(raw gjson.Result) {
	number := c.counter.number(rawjson.Value(raw.Raw))
	if number == len(c.calls) {
		c.calls = append(c.calls, &growingCall{})
	}
	call := c.calls[number]
	for key, value := range rawjson.Fields(raw) {
		if key.Str != "index" && key.Str != "function" && key.Str != "custom" {
			call.fields.Update(key.Str, value)
		}
	}
	call.function.Update("name", raw.Get("function.name"))
	call.function.Extend("arguments", raw.Get("function.arguments"))
	grow(&call.custom, raw.Get("custom"), "input")
}

func (c *growingChoice) encode() []byte {
	var calls [][]byte
	for _, call := range c.calls {
		if call.custom != nil {
			call.fields.Set("custom", call.custom.Bytes())
		} else {
			call.fields.Set("function", call.function.Bytes())
		}
		calls = append(calls, call.fields.Bytes())
	}
	if calls != nil {
		c.message.Set("tool_calls", rawjson.Array(calls))
	}
	if c.oldCall != nil {
		c.message.Set("function_call", c.oldCall.Bytes())
	}
	if c.audio != nil {
		c.message.Set("audio", c.audio.Bytes())
	}
	if c.isChat {
		c.fields.Set("message", c.message.Bytes())
	}
	if c.hasLogprobs {
		c.fields.Set("logprobs", c.logprobs.Bytes())
	}
	return c.fields.Bytes()
}
