// Package chat reads and writes OpenAI's chat completions.
package chat

import (
	"cmp"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// ReadRequest reads a request's body.
func ReadRequest(body rawjson.Value) *middle.Request {
	r := middle.NewRequest(middle.Chat, body)
	for name, value := range middle.Asked(body) {
		switch name {
		case "messages":
			for message := range r.Each(name, value) {
				readTurn(r, message)
			}
		case "tools":
			for tool := range r.Each(name, value) {
				readTool(r, tool)
			}
		case "tool_choice":
			readChoice(r, value)
		case "max_tokens", "max_completion_tokens":
			if r.MaxTokens.Value == "" || name != "max_tokens" {
				r.MaxTokens = r.Number(name, value)
			}
		case "top_k":
			r.TopK = r.Number(name, value)
		case "stop":
			r.Stops = middle.Setting{Name: name, Value: value}
		case "reasoning_effort":
			r.Effort = middle.Setting{Name: name, Value: value}
		case "verbosity":
			r.Verbosity = middle.Setting{Name: name, Value: value}
		case "response_format":
			r.ReadFormat(name, value.Get("type").Str(), value.Get("json_schema"))
		case "stream_options":
			r.Reply.Usage = value.Get("include_usage") == "true"
			r.DropOthers(value, "include_usage", "include_obfuscation")
		case "n":
			r.Refuse(name, "asks for several answers, which only chat gives")
		case "audio", "modalities":
			r.Refuse(name, "asks for more than text, which only chat gives")
		case "functions", "function_call":
			r.Refuse(name, "is the old form of tools, which is not translated")
		default:
			r.ReadOpenAI(name, value)
		}
	}
	r.ApplyToolChoice()
	return r
}

func readTool(r *middle.Request, tool rawjson.Value) {
	kind := cmp.Or(tool.Get("type").Str(), "function")
	details := tool.Get(kind)
	callee, description := middle.Callee{Name: details.Get("name").Text()}, details.Get("description").Text()
	switch kind {
	case "function":
		r.DropOthers(tool, "type", kind, middle.CacheControl)
		r.DropOthers(details, "name", "description", "parameters", "strict")
		r.AddTool(callee, middle.Tool{Description: description, Schema: details.Get("parameters"), Strict: details.Get("strict") == "true", Cache: r.CacheMark(tool)})
	case "custom":
		r.AddFreeTool(callee, description, details.Get("format", "grammar"))
	default:
		r.DropTool(kind)
	}
}

func readChoice(r *middle.Request, choice rawjson.Value) {
	named := func(tool rawjson.Value) rawjson.Text {
		return middle.Callee{Name: tool.Get(tool.Get("type").Str(), "name").Text()}.WireName()
	}
	switch kind := choice.Get("type").Str(); {
	case choice.IsString():
		r.ReadMode(choice.Str())
	case kind == "function" || kind == "custom":
		r.Choice = middle.Choice{Mode: middle.Required, Name: named(choice)}
	case kind == "allowed_tools":
		r.ReadMode(choice.Get(kind, "mode").Str())
		r.Choice.Only = []rawjson.Text{}
		for tool := range r.Each("tool_choice", choice.Get(kind, "tools")) {
			r.Choice.Only = append(r.Choice.Only, named(tool))
		}
	default:
		r.ReadMode(kind)
	}
}

func readTurn(r *middle.Request, message rawjson.Value) {
	var (
		role                 string
		blocks               []middle.Block
		calls, callID, cache rawjson.Value
		named, reasoned      bool
		refusal              rawjson.Text
	)
	for name, value := range middle.Asked(message) {
		switch name {
		case "role":
			role = value.Str()
		case "content":
			blocks = readContent(r, value)
		case "refusal":
			refusal = value.Text()
		case "tool_calls":
			calls = value
		case "tool_call_id":
			callID = value
		case "name":
			named = !value.IsEmpty()
		case "reasoning_content":
			reasoned = !value.IsEmpty()
		case middle.CacheControl:
			cache = value
		case "audio", "function_call":
			r.Refuse(name, "has no counterpart")
		default:
			r.Drop(name)
		}
	}
	if refusal != "" {
		blocks = append(blocks, middle.Block{Text: refusal})
	}
	for call := range r.Each("tool_calls", calls) {
		blocks = r.AddCall(blocks, readCall(r, call))
	}
	if reasoned && !middle.Has([]middle.Turn{{Blocks: blocks}}, middle.Reasoning) {
		r.Drop("reasoning_content")
	}
	if named && role != "tool" { // a result's name only repeats that of its call
		r.Drop("name")
	}
	if cache.IsObject() && len(blocks) > 0 {
		blocks[len(blocks)-1].Cache = &middle.Setting{Name: middle.CacheControl, Value: cache}
	}
	switch role {
	case "system", "developer":
		r.Add(middle.System, blocks...)
	case "user":
		r.Add(middle.User, blocks...)
	case "assistant":
		r.Add(middle.Assistant, blocks...)
	case "tool":
		id, _ := r.ReadID(callID.Text())
		r.Add(middle.User, middle.Block{Kind: middle.Result, ID: id, Parts: blocks})
	default:
		r.RefuseValue("role", role)
	}
	if calls != "" && role != "assistant" {
		r.Refuse("tool_calls", "is not in an assistant's turn")
	}
}

func readCall(r *middle.Request, call rawjson.Value) middle.Block {
	kind := cmp.Or(call.Get("type").Str(), "function")
	details := call.Get(kind)
	r.DropOthers(call, "id", "type", "index", kind)
	block := middle.Block{ID: call.Get("id").Text(), Name: middle.Callee{Name: details.Get("name").Text()}.WireName()}
	switch kind {
	case "function":
		arguments := details.Get("arguments")
		block.Text, r.NeedsNewWorker = middle.Arguments(arguments), r.NeedsNewWorker || arguments.IsObject()
	case "custom":
		block.Text, r.NeedsNewWorker = middle.FreeArguments(details.Get("input").Text()), true
	default:
		r.RefuseValue("type", kind)
	}
	return block
}

func readContent(r *middle.Request, content rawjson.Value) (blocks []middle.Block) {
	if content.IsString() {
		return []middle.Block{{Text: content.Text()}}
	}
	for part := range r.Each("content", content) {
		var block middle.Block
		kind := part.Get("type").Str()
		switch details := part.Get(kind); kind {
		case "text", "refusal":
			block.Text = r.String(kind, details)
		case "image_url":
			block = r.Attach(middle.Image, "image_url.url", cmp.Or(details.Get("url"), details).Text())
			block.Attachment.Detail, r.NeedsNewWorker = details.Get("detail").Text(), r.NeedsNewWorker || details.IsString()
			r.DropOthers(details, "url", "detail")
		case "file":
			if !details.Get("file_id").IsEmpty() {
				r.RefuseStored("file.file_id")
			}
			block = r.Attach(middle.File, "file.file_data", details.Get("file_data").Text())
			block.Name = details.Get("filename").Text()
			r.DropOthers(details, "file_data", "filename")
		case "thinking":
			r.DropReasoning()
			continue
		default:
			r.RefuseValue("type", kind)
		}
		r.DropOthers(part, "type", kind, middle.CacheControl, middle.CacheBreakpoint)
		block.Cache = r.CacheMark(part)
		blocks = append(blocks, block)
	}
	return blocks
}
