// Package messages reads and writes Anthropic's Messages.
package messages

import (
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// BillingLine starts Claude Code's system prompt. It changes from turn to turn, and only Anthropic keeps it out of the cache.
const BillingLine = "x-anthropic-billing-header:"

// ReadRequest reads a request's body.
func ReadRequest(body rawjson.Value) *middle.Request {
	r := middle.NewRequest(middle.Messages, body)
	var system []middle.Block
	var thinking rawjson.Value
	for name, value := range middle.Asked(body) {
		switch name {
		case "model":
			r.Model = value.Text()
		case "stream":
		case "system":
			system = withoutBillingLine(r, readContent(r, name, value, middle.System))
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
		case "max_tokens":
			r.MaxTokens = r.Number(name, value)
		case "temperature":
			r.Temperature = r.Number(name, value)
		case "top_p":
			r.TopP = r.Number(name, value)
		case "top_k":
			r.TopK = r.Number(name, value)
		case "stop_sequences":
			r.Stops = middle.Setting{Name: name, Value: value}
		case "thinking":
			thinking = value
		case "output_config":
			readOutput(r, value)
		case "output_format": // its name while it was in beta
			r.NeedsNewWorker = true
			readFormat(r, name, value)
		case "metadata":
			r.User = middle.Setting{Name: name, Value: value.Get("user_id")}
			r.DropOthers(value, "user_id")
		case "service_tier":
			if value.Text() == "standard_only" {
				r.Tier = middle.Setting{Name: name, Value: `"default"`}
			} else {
				r.Drop(name)
			}
		case "container":
			if value.IsString() || value.Get("id") != "" {
				r.RefuseStored(name)
			}
			r.Drop(name)
		default:
			r.Drop(name)
		}
	}
	if len(system) > 0 {
		r.Turns = slices.Insert(r.Turns, 0, middle.Turn{Role: middle.System, Blocks: system})
	}
	readThinking(r, thinking)
	r.ApplyToolChoice()
	return r
}

func withoutBillingLine(r *middle.Request, system []middle.Block) []middle.Block {
	if len(system) == 0 || !strings.HasPrefix(string(system[0].Text), BillingLine) {
		return system
	}
	needsNewWorker := r.NeedsNewWorker // the first release sent the line on
	r.Drop(strings.TrimSuffix(BillingLine, ":"))
	r.NeedsNewWorker = needsNewWorker
	_, rest, _ := strings.Cut(system[0].Text.Decode(), "\n")
	system[0].Text = rawjson.Escape(rest)
	if rest == "" {
		return system[1:]
	}
	return system
}

// readThinking turns a budget into an effort. The other dialects have no switch for thinking itself.
func readThinking(r *middle.Request, thinking rawjson.Value) {
	if thinking == "" {
		return
	}
	r.Reply.Thinking, r.NeedsNewWorker = thinking.Get("type").Text() != "disabled", true
	budget, _ := thinking.Get("budget_tokens").Number()
	if budget == 0 || r.Effort.Value != "" {
		r.Drop("thinking")
		return
	}
	r.Effort = middle.Setting{Name: "thinking", Value: `"high"`}
	if budget < 4096 {
		r.Effort.Value = `"low"`
	} else if budget < 16384 {
		r.Effort.Value = `"medium"`
	}
}

func readOutput(r *middle.Request, config rawjson.Value) {
	for name, value := range middle.Asked(config) {
		switch name {
		case "effort":
			r.Effort = middle.Setting{Name: name, Value: value}
		case "format":
			readFormat(r, "output_config.format", value)
		default:
			r.Drop(name)
		}
	}
}

func readFormat(r *middle.Request, field string, format rawjson.Value) {
	r.ReadFormat(field, format.Get("type").Str(), format)
	r.Format.Strict = true // Messages always enforces its schema
}

func readTool(r *middle.Request, tool rawjson.Value) {
	if kind := tool.Get("type").Str(); kind != "" && kind != "custom" {
		r.DropTool(kind)
		return
	}
	r.DropOthers(tool, "type", "name", "description", "input_schema", "strict", middle.CacheControl)
	r.AddTool(middle.Callee{Name: tool.Get("name").Text()}, middle.Tool{
		Description: tool.Get("description").Text(), Schema: tool.Get("input_schema"), Strict: tool.Get("strict") == "true", Cache: r.CacheMark(tool),
	})
}

func readChoice(r *middle.Request, choice rawjson.Value) {
	r.Serial = choice.Get("disable_parallel_tool_use") == "true"
	switch kind := choice.Get("type").Str(); kind {
	case "any":
		r.Choice.Mode = middle.Required
	case "tool":
		r.Choice = middle.Choice{Mode: middle.Required, Name: middle.Callee{Name: choice.Get("name").Text()}.WireName()}
	default:
		r.ReadMode(kind)
	}
}

var roles = map[string]middle.Role{"system": middle.System, "user": middle.User, "assistant": middle.Assistant}

func readTurn(r *middle.Request, message rawjson.Value) {
	name := message.Get("role").Str()
	role, known := roles[name]
	if !known {
		r.RefuseValue("role", name)
	}
	r.DropOthers(message, "role", "content")
	r.Add(role, readContent(r, "content", message.Get("content"), role)...)
}

// readContent takes calls only from the assistant, and results only from the user.
func readContent(r *middle.Request, field string, content rawjson.Value, role middle.Role) (blocks []middle.Block) {
	if content.IsString() {
		return []middle.Block{{Text: content.Text()}}
	}
	for item := range r.Each(field, content) {
		block := middle.Block{Cache: r.CacheMark(item)}
		switch kind := item.Get("type").Str(); {
		case kind == "text":
			block.Text = r.String("text", item.Get("text"))
			r.DropOthers(item, "type", "text", middle.CacheControl)
			blocks = append(blocks, block)
		case kind == "image" || kind == "document":
			blocks = append(blocks, readAttachment(r, kind, item, block))
		case kind == "tool_use" && role == middle.Assistant:
			block.ID, block.Name = item.Get("id").Text(), middle.Callee{Name: item.Get("name").Text()}.WireName()
			block.Text = middle.Arguments(item.Get("input"))
			r.DropOthers(item, "type", "id", "name", "input", middle.CacheControl)
			blocks = r.AddCall(blocks, block)
		case kind == "tool_result" && role == middle.User:
			block.Kind, block.Failed = middle.Result, item.Get("is_error") == "true"
			block.ID, _ = r.ReadID(item.Get("tool_use_id").Text())
			block.Parts = readContent(r, "content", item.Get("content"), middle.System)
			r.DropOthers(item, "type", "tool_use_id", "is_error", "content", middle.CacheControl)
			blocks = append(blocks, block)
		case kind == "thinking" || kind == "redacted_thinking":
			blocks = append(blocks, r.ReadReasoning(item.Get("signature").Text())...)
		case kind == "tool_reference" || strings.HasSuffix(kind, "_tool_use") || strings.HasSuffix(kind, "_tool_result"):
			r.Drop(kind) // the trace of a tool that the provider ran
		default:
			r.RefuseValue("type", kind)
		}
	}
	return blocks
}

func readAttachment(r *middle.Request, kind string, item rawjson.Value, block middle.Block) middle.Block {
	r.DropOthers(item, "type", "source", "title", middle.CacheControl)
	source, title := item.Get("source"), item.Get("title").Text()
	block.Kind, block.Name, block.Attachment = middle.Image, title, &middle.Attachment{Field: r.Path("source")}
	if kind == "document" {
		block.Kind = middle.File
	}
	switch from := source.Get("type").Str(); from {
	case "base64":
		block.Text, block.Attachment.Media = source.Get("data").Text(), source.Get("media_type").Str()
	case "url":
		block.Text = source.Get("url").Text()
	case "text":
		if title != "" {
			title += `\n\n`
		}
		return middle.Block{Text: title + source.Get("data").Text(), Cache: block.Cache}
	case "file":
		r.RefuseStored("source.file_id")
	default:
		r.RefuseValue("source.type", from)
	}
	return block
}
