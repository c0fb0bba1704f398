package responses

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// maxEchoed bounds a setting that is kept for the response to repeat.
const maxEchoed = 4 << 10

const encryptedReasoning = "reasoning.encrypted_content"

// ReadRequest reads a request's body.
func ReadRequest(body rawjson.Value) *middle.Request {
	r := middle.NewRequest(middle.Responses, body)
	echo := new(rawjson.Writer).Object("")
	var instructions rawjson.Text
	for name, value := range middle.Asked(body) {
		switch name {
		case fieldInput:
			readInput(r, value)
		case "instructions":
			instructions = r.String(name, value)
		case "tools":
			readTools(r, "", value)
		case "tool_choice":
			readChoice(r, value)
		case "max_output_tokens":
			r.MaxTokens = r.Number(name, value)
		case "reasoning":
			if effort := value.Get("effort"); !effort.IsNull() {
				r.Effort = middle.Setting{Name: "reasoning.effort", Value: effort}
			}
			r.DropOthers(value, "effort")
		case "text":
			readText(r, value)
		case "include":
			for item := range r.Each(name, value) {
				if item.Text() != encryptedReasoning {
					r.Drop(name)
				}
			}
		case fieldPrevious, fieldConversation, "prompt", "background":
			if !value.IsEmpty() {
				r.RefuseStored(name)
			}
		default:
			r.ReadOpenAI(name, value)
		}
		if len(echo.Bytes)+len(value) <= maxEchoed && slices.ContainsFunc(echoed, func(s middle.Setting) bool { return s.Name == name }) {
			echo.Raw(name, value)
		}
	}
	if instructions != "" {
		r.Turns = slices.Insert(r.Turns, 0, middle.Turn{Role: middle.System, Blocks: []middle.Block{{Text: instructions}}})
	}
	r.Reply.Echo = rawjson.Of(echo.Finish())
	r.ApplyToolChoice()
	return r
}

func readText(r *middle.Request, text rawjson.Value) {
	for name, value := range middle.Asked(text) {
		switch name {
		case "format":
			r.ReadFormat("text.format", value.Get("type").Str(), value)
		case "verbosity":
			r.Verbosity = middle.Setting{Name: name, Value: value}
		default:
			r.Drop(name)
		}
	}
}

func readTools(r *middle.Request, namespace rawjson.Text, tools rawjson.Value) {
	for tool := range r.Each("tools", tools) {
		callee, description := middle.Callee{Namespace: namespace, Name: tool.Get("name").Text()}, tool.Get("description").Text()
		switch kind := tool.Get("type").Str(); {
		case kind == "function":
			r.DropOthers(tool, "type", "name", "description", "parameters", "strict")
			r.AddTool(callee, middle.Tool{Description: description, Schema: tool.Get("parameters"), Strict: tool.Get("strict") == "true"})
		case kind == "custom":
			r.DropOthers(tool, "type", "name", "description", "format")
			r.AddFreeTool(callee, description, tool.Get("format"))
		case kind == "namespace" && namespace == "" && callee.Name != "" && len(callee.Name) <= maxNamespace:
			readTools(r, callee.Name, tool.Get("tools"))
		default:
			r.DropTool(kind)
		}
	}
}

// maxNamespace is above OpenAI's limit. Each of a namespace's tools repeats its name.
const maxNamespace = 128

func wireName(object rawjson.Value) rawjson.Text {
	return middle.Callee{Namespace: object.Get("namespace").Text(), Name: object.Get("name").Text()}.WireName()
}

func readChoice(r *middle.Request, choice rawjson.Value) {
	switch kind := choice.Get("type").Str(); {
	case choice.IsString():
		r.ReadMode(choice.Str())
	case kind == "function" || kind == "custom":
		r.Choice = middle.Choice{Mode: middle.Required, Name: wireName(choice)}
	case kind == "allowed_tools":
		r.ReadMode(cmp.Or(choice.Get("mode").Str(), middle.Auto))
		r.Choice.Only = []rawjson.Text{}
		for tool := range r.Each("tool_choice", choice.Get("tools")) {
			r.Choice.Only = append(r.Choice.Only, wireName(tool))
		}
	default:
		r.Refuse("tool_choice", "forces a tool that the target lacks")
	}
}

// ranByProvider are the items that tools which a provider runs leave in a conversation.
var ranByProvider = []string{"web_search_call", "file_search_call", "code_interpreter_call", "image_generation_call", "tool_search_call"}

func readInput(r *middle.Request, input rawjson.Value) {
	if input.IsString() {
		r.Add(middle.User, middle.Block{Text: input.Text()})
		return
	}
	for item := range r.Each(fieldInput, input) {
		switch kind := item.Get("type").Str(); {
		case kind == "message" || kind == "" && item.Get("role") != "":
			readMessage(r, item)
		case kind == "function_call" || kind == "custom_tool_call":
			call := middle.Block{ID: item.Get("call_id").Text(), Name: wireName(item), Text: middle.Arguments(item.Get("arguments"))}
			if kind == "custom_tool_call" {
				call.Text = middle.FreeArguments(item.Get("input").Text())
			}
			r.Add(middle.Assistant, r.AddCall(nil, call)...)
		case kind == "function_call_output" || kind == "custom_tool_call_output":
			id, _ := r.ReadID(item.Get("call_id").Text())
			r.Add(middle.User, middle.Block{Kind: middle.Result, ID: id, Parts: readContent(r, "output", item.Get("output"))})
		case kind == "reasoning":
			if blocks := r.ReadReasoning(item.Get("encrypted_content").Text()); blocks != nil {
				r.Add(middle.Assistant, blocks...)
			}
		case kind == "additional_tools" || kind == "tool_search_output":
			readTools(r, "", item.Get("tools"))
		case kind == "" || kind == "item_reference":
			r.RefuseStored("id")
		case slices.Contains(ranByProvider, kind) || strings.HasPrefix(kind, "mcp_"):
			r.Drop(kind)
		default:
			r.RefuseValue("type", kind)
		}
	}
}

var roles = map[string]middle.Role{"system": middle.System, "developer": middle.System, "user": middle.User, "assistant": middle.Assistant}

func readMessage(r *middle.Request, item rawjson.Value) {
	name := item.Get("role").Str()
	role, known := roles[name]
	if !known {
		r.RefuseValue("role", name)
	}
	r.DropOthers(item, "type", "role", "content", "id", "status")
	r.Add(role, readContent(r, "content", item.Get("content"))...)
}

func readContent(r *middle.Request, field string, content rawjson.Value) (blocks []middle.Block) {
	if content.IsString() {
		return []middle.Block{{Text: content.Text()}}
	}
	for part := range r.Each(field, content) {
		var block middle.Block
		if !part.Get("file_id").IsEmpty() {
			r.RefuseStored("file_id")
		}
		switch kind := part.Get("type").Str(); kind {
		case "input_text", "output_text", "text":
			block.Text = r.String("text", part.Get("text"))
		case "refusal":
			block.Text = part.Get("refusal").Text()
		case "input_image":
			block = r.Attach(middle.Image, "image_url", part.Get("image_url").Text())
			if detail := part.Get("detail").Text(); detail != "auto" && detail != "original" { // chat lacks the latter
				block.Attachment.Detail = detail
			}
		case "input_file":
			block = readFile(r, part)
		default:
			r.RefuseValue("type", kind)
		}
		r.DropOthers(part, "type", "text", "refusal", "image_url", "detail", "file_url", "file_data", "filename", middle.CacheControl, middle.CacheBreakpoint)
		block.Cache = r.CacheMark(part)
		blocks = append(blocks, block)
	}
	return blocks
}

func readFile(r *middle.Request, part rawjson.Value) middle.Block {
	field := "file_data"
	if part.Get(field).IsEmpty() {
		field = "file_url"
	}
	block := r.Attach(middle.File, field, part.Get(field).Text())
	block.Name = part.Get("filename").Text()
	if field == "file_data" && block.Attachment.Media == "" && strings.HasPrefix(string(block.Text), "JVBER") { // "%PDF" in bare base64
		block.Attachment.Media = middle.PDF
	}
	return block
}
