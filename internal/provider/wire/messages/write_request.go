package messages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// defaultMaxTokens fills a field that only Messages requires. Every current model allows it.
const defaultMaxTokens rawjson.Value = "8192"

const (
	maxCacheMarks = 4
	// askForJSON stands for json_object, since Messages enforces only a schema.
	askForJSON = "Answer with one valid JSON object and nothing else: no other text, and no code fence."
)

type requestWriter struct {
	*middle.Request
	w      *rawjson.Writer
	target middle.Target
}

// WriteRequest writes a request's body. What it cannot write goes into the request's notes.
func WriteRequest(request *middle.Request, t middle.Target) []byte {
	r := requestWriter{request, request.NewBody(), t}
	r.limitCacheMarks()
	r.w.Object("").Text("model", r.ModelFor(t)).Raw("max_tokens", cmp.Or(r.MaxTokens.Value, defaultMaxTokens))
	opening, rest := r.Opening()
	system := filled(opening)
	if r.Format.JSON && r.Format.Schema == "" {
		system = append(system, &middle.Block{Text: askForJSON})
	}
	r.content("system", system)
	r.turns(rest)
	r.tools()
	r.sampling()
	r.output()
	r.DropSettings(r.Verbosity)
	r.DropSettings(r.OpenAI...)
	if user := r.User.Value.Text(); user != "" {
		r.w.Object("metadata").Text("user_id", user).End()
	}
	if r.Tier.Value.Text() == "default" {
		r.w.String("service_tier", "standard_only")
	} else {
		r.DropSettings(r.Tier)
	}
	if t.Stream {
		r.w.Bool("stream", true)
	}
	return r.w.Finish()
}

// limitCacheMarks keeps the last marks, which cover the most.
func (r requestWriter) limitCacheMarks() {
	var marks []**middle.Setting
	note := func(mark **middle.Setting) {
		if *mark != nil {
			marks = append(marks, mark)
		}
	}
	for i := range r.Tools {
		note(&r.Tools[i].Cache)
	}
	for block := range middle.Blocks(r.Turns) {
		for i := range block.Parts {
			note(&block.Parts[i].Cache)
		}
		note(&block.Cache)
	}
	for _, mark := range marks[:max(0, len(marks)-maxCacheMarks)] {
		r.Drop((*mark).Name)
		*mark = nil
	}
}

// filled returns the blocks without the blank texts, which Messages refuses.
func filled(turns []middle.Turn) (blocks []*middle.Block) {
	for block := range middle.Blocks(turns) {
		if block.Kind != middle.Text || !block.Text.Blank() {
			blocks = append(blocks, block)
		}
	}
	return blocks
}

// turns merges the turns so that user and assistant alternate, with results first.
func (r requestWriter) turns(turns []middle.Turn) {
	turns = slices.DeleteFunc(turns, func(turn middle.Turn) bool {
		return !slices.ContainsFunc(turn.Blocks, func(b middle.Block) bool { return b.Kind != middle.Text || !b.Text.Blank() })
	})
	if len(turns) == 0 || turns[len(turns)-1].Role == middle.Assistant {
		r.Refuse("messages", "does not end with a user's turn that has content")
	}
	rank := func(b *middle.Block) int {
		if b.Kind == middle.Result {
			return 0
		}
		return 1
	}
	r.w.List("messages")
	for run := range middle.Runs(turns) {
		role, blocks := "user", filled(run)
		if run[0].Role == middle.Assistant {
			role = "assistant"
		}
		slices.SortStableFunc(blocks, func(a, b *middle.Block) int { return rank(a) - rank(b) })
		r.w.Object("").String("role", role)
		r.content("content", blocks)
		r.w.End()
	}
	r.w.End()
}

// content writes a string where that says the same, and nothing for no blocks.
func (r requestWriter) content(key string, blocks []*middle.Block) {
	switch {
	case len(blocks) == 0:
	case len(blocks) == 1 && blocks[0].Kind == middle.Text && blocks[0].Cache == nil:
		r.w.Text(key, blocks[0].Text)
	default:
		r.w.List(key)
		for _, block := range blocks {
			r.block(block)
			r.cache(block.Cache).End()
		}
		r.w.End()
	}
}

func (r requestWriter) cache(mark *middle.Setting) *rawjson.Writer {
	switch {
	case mark == nil:
		return r.w
	case mark.Name == middle.CacheControl:
		return r.w.Raw(middle.CacheControl, mark.Value)
	}
	return r.w.Typed(middle.CacheControl, "ephemeral").End()
}

func (r requestWriter) block(b *middle.Block) {
	w := r.w
	switch b.Kind {
	case middle.Image, middle.File:
		r.attachment(b)
	case middle.Call:
		w.Typed("", "tool_use").Text("id", r.CallID(b.ID, middle.Messages, r.target)).Text("name", b.Name)
		if input, ok := rawjson.ObjectIn(b.ArgumentsOrNone().Decode()); ok {
			w.Raw("input", input)
		} else { // a model once wrote these, and the conversation has gone on
			w.Object("input").Text("invalid_arguments", b.Text).End()
			r.NeedsNewWorker = true
		}
	case middle.Result:
		w.Typed("", "tool_result").Text("tool_use_id", r.CallID(b.ID, middle.Messages, r.target))
		r.content("content", filled([]middle.Turn{{Blocks: b.Parts}}))
	case middle.Reasoning:
		if data := b.Seal.Data.Get("data"); data != "" {
			w.Typed("", "redacted_thinking").Text("data", data.Text())
		} else {
			w.Typed("", "thinking").Text("thinking", b.Seal.Data.Get("thinking").Text()).Text("signature", b.Seal.Data.Get("signature").Text())
		}
	default:
		w.Typed("", "text").Text("text", b.Text)
	}
}

func (r requestWriter) attachment(b *middle.Block) {
	media, kind := b.Attachment.Media, "image"
	if media == "image/jpg" {
		media = "image/jpeg"
	}
	takes, wanted := slices.Contains([]string{"image/jpeg", "image/png", "image/gif", "image/webp"}, media), "a JPEG, PNG, GIF or WebP"
	if b.Kind == middle.File {
		kind, takes, wanted = "document", media == middle.PDF, "a PDF"
	}
	if detail := b.Attachment.Detail; detail != "" && detail != "auto" && detail != "high" {
		r.Drop("detail")
	}
	w := r.w.Typed("", kind).TextIf("title", b.Name)
	switch {
	case takes:
		w.Typed("source", "base64").String("media_type", media).Text("data", b.Text).End()
	case media == "" && (strings.HasPrefix(string(b.Text), "https:") || strings.HasPrefix(string(b.Text), "http:")):
		w.Typed("source", "url").Text("url", b.Text).End()
		r.NeedsNewWorker = r.NeedsNewWorker || b.Kind == middle.File
	default:
		r.Refuse(b.Attachment.Field, "is neither a web address nor "+wanted+" in a base64 data URL")
	}
}

func (r requestWriter) tools() {
	if len(r.Tools) == 0 {
		return
	}
	w := r.w.List("tools")
	for _, tool := range r.Tools {
		schema := tool.SchemaOrNone()
		if schema.Get("type") == "" { // OpenAI leaves it implied
			schema = rawjson.Of(rawjson.Merged([]byte(schema), `{"type":"object"}`))
		}
		w.Object("").Text("name", tool.Name).TextIf("description", tool.Description).Raw("input_schema", schema)
		if tool.Strict {
			w.Bool("strict", true)
		}
		r.cache(tool.Cache).End()
	}
	w.End()
	switch {
	case r.Choice.Name != "":
		w.Typed("tool_choice", "tool").Text("name", r.Choice.Name)
	case r.Choice.Mode == middle.Required:
		w.Typed("tool_choice", "any")
	case r.Choice.Mode != "" || r.Serial:
		w.Typed("tool_choice", cmp.Or(r.Choice.Mode, middle.Auto))
	default:
		return
	}
	if r.Serial && r.Choice.Mode != middle.None {
		w.Bool("disable_parallel_tool_use", true)
	}
	w.End()
}

func (r requestWriter) sampling() {
	// Left out, the temperature is 1, the most that Messages allows.
	if temperature, _ := r.Temperature.Value.Number(); temperature > 1 {
		r.DropSettings(r.Temperature)
	} else {
		r.w.Raw("temperature", r.Temperature.Value)
	}
	stops := r.Stops.Value
	if stops.IsString() {
		stops = "[" + stops + "]"
	}
	for _, stop := range stops.Items() {
		if stop.Text().Blank() {
			r.Refuse(r.Stops.Name, "has a sequence that is only white space, which Messages does not take")
		}
	}
	r.w.Raw("top_p", r.TopP.Value).Raw("top_k", r.TopK.Value).Raw("stop_sequences", stops)
}

func (r requestWriter) output() {
	effort, schema := r.Effort.Value.Text(), r.Format.Schema
	switch effort {
	case "low", "medium", "high", "xhigh", "max":
	case "minimal":
		effort, r.NeedsNewWorker = "low", true
	default:
		effort = ""
		r.DropSettings(r.Effort)
	}
	if effort == "" && schema == "" {
		return
	}
	r.w.Object("output_config").TextIf("effort", effort)
	if description := r.Format.Description; description != "" {
		if inner := schema.Get("description").Text(); inner != "" {
			description += `\n\n` + inner
		}
		schema = rawjson.Of(rawjson.Merged([]byte(schema), `{"description":`+description.Quoted()+`}`))
	}
	if schema != "" {
		r.w.Typed("format", "json_schema").Raw("schema", schema).End()
	}
	r.w.End()
}
