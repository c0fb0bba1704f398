package chat

import (
	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const maxStops = 4

type requestWriter struct {
	*middle.Request
	w      *rawjson.Writer
	target middle.Target
}

// WriteRequest writes a request's body. What it cannot write goes into the request's notes.
func WriteRequest(request *middle.Request, t middle.Target) []byte {
	r := requestWriter{request, request.NewBody(), t}
	r.w.Object("").Text("model", r.ModelFor(t)).List("messages")
	system, rest := r.Opening()
	if len(system) > 0 {
		r.textTurn("system", system)
		r.w.End()
	}
	for run := range middle.Runs(rest) {
		if run[0].Role == middle.Assistant {
			r.assistantTurn(run)
		} else {
			r.userTurns(run)
		}
	}
	r.w.End()
	r.tools()
	r.settings()
	return r.w.Finish()
}

func (r requestWriter) settings() {
	w := r.w
	r.WriteOpenAI(w, middle.Chat, r.target)
	// OpenAI's reasoning models require the new name, while many other servers know only the old one.
	if r.target.OpenAI {
		w.Raw("max_completion_tokens", r.MaxTokens.Value).Raw("verbosity", r.Verbosity.Value)
	} else {
		w.Raw("max_tokens", r.MaxTokens.Value)
		r.DropSettings(r.Verbosity)
	}
	for i := range r.Stops.Value.Items() {
		if i == maxStops {
			r.Refuse(r.Stops.Name, "has more than the four that chat allows")
		}
	}
	w.Raw("stop", r.Stops.Value).Raw("reasoning_effort", r.Effort.Value)
	if r.Format.Schema != "" {
		r.Format.WriteSchema(w.Typed("response_format", "json_schema").Object("json_schema")).End().End()
	} else if r.Format.JSON {
		w.Typed("response_format", "json_object").End()
	}
	if r.target.Stream {
		w.Bool("stream", true)
	}
	if r.target.AskUsage {
		w.Object("stream_options").Bool("include_usage", true).End()
	}
}

func (r requestWriter) tools() {
	if len(r.Tools) == 0 {
		return
	}
	w := r.w.List("tools")
	for _, tool := range r.Tools {
		w.Typed("", "function").Object("function").Text("name", tool.Name).TextIf("description", tool.Description).Raw("parameters", tool.SchemaOrNone())
		if tool.Strict {
			w.Bool("strict", true)
		}
		w.End().End()
		r.dropCache(tool.Cache)
	}
	w.End()
	if r.Choice.Name != "" {
		w.Typed("tool_choice", "function").Object("function").Text("name", r.Choice.Name).End().End()
	} else if r.Choice.Mode != "" {
		w.String("tool_choice", r.Choice.Mode)
	}
}

func (r requestWriter) dropCache(mark *middle.Setting) {
	if mark != nil {
		r.Drop(mark.Name)
	}
}

// textTurn opens a turn whose content is one string, since not every server takes a list.
func (r requestWriter) textTurn(role string, turns []middle.Turn) {
	r.w.Object("").String("role", role)
	if middle.Has(turns, middle.Call) && !middle.Has(turns, middle.Text) {
		r.w.Raw("content", "null")
	} else {
		middle.JoinTexts(r.w.Quote("content"), turns...).End()
	}
	for block := range middle.Blocks(turns) {
		r.dropCache(block.Cache)
		if block.Attachment != nil {
			r.Refuse(block.Attachment.Field, "is not in a user's turn")
		}
	}
}

func (r requestWriter) assistantTurn(run []middle.Turn) {
	r.textTurn("assistant", run)
	signatures := r.reasoning(run)
	if middle.Has(run, middle.Call) {
		w := r.w.List("tool_calls")
		for call := range middle.Blocks(run) {
			if call.Kind == middle.Call {
				w.Object("").Text("id", r.CallID(call.ID, middle.Chat, r.target)).String("type", "function")
				w.Object("function").Text("name", call.Name).Text("arguments", call.ArgumentsOrNone()).End()
				if r.target.Unsigned {
					w.Raw(extraContent, middle.NoSignature).End()
				} else {
					w.Raw(extraContent, signatures[call.ID]).End()
					delete(signatures, call.ID) // or each call that repeats the id would get a copy
				}
			}
		}
		w.End()
	}
	r.w.End()
}

// reasoning writes a turn's reasoning under the names that the server gave it, and returns its calls' signatures.
func (r requestWriter) reasoning(run []middle.Turn) map[rawjson.Text]rawjson.Value {
	if !middle.Has(run, middle.Reasoning) {
		return nil
	}
	signatures, pieces := map[rawjson.Text]rawjson.Value{}, map[string][]rawjson.Value{}
	for block := range middle.Blocks(run) {
		if block.Kind != middle.Reasoning {
			continue
		}
		signedCall := block.Seal.Data.Get("call").Text()
		for name, value := range block.Seal.Data.Fields {
			switch name {
			case extraContent:
				signatures[signedCall] = value
			case reasoningContent, reasoningText, reasoningDetails:
				pieces[name] = append(pieces[name], value)
			}
		}
	}
	for _, name := range [...]string{reasoningContent, reasoningText} {
		if pieces[name] != nil {
			r.w.Quote(name)
			for _, piece := range pieces[name] {
				r.w.More(piece.Text())
			}
			r.w.End()
		}
	}
	if pieces[reasoningDetails] != nil {
		r.w.List(reasoningDetails)
		for _, piece := range pieces[reasoningDetails] {
			for _, detail := range piece.Items() {
				r.w.Raw("", detail)
			}
		}
		r.w.End()
	}
	return signatures
}

// userTurns writes the results first, since they must follow their calls. A tool's turn holds only text, so its
// images and files come in the next user's turn.
func (r requestWriter) userTurns(run []middle.Turn) {
	var parts []*middle.Block
	for result := range middle.Blocks(run) {
		if result.Kind != middle.Result {
			continue
		}
		r.w.Object("").String("role", "tool").Text("tool_call_id", r.CallID(result.ID, middle.Chat, r.target))
		middle.JoinTexts(r.w.Quote("content").More(result.ErrorPrefix()), middle.Turn{Blocks: result.Parts}).End().End()
		r.dropCache(result.Cache)
		for i, part := range result.Parts {
			if part.Attachment != nil {
				parts = append(parts, &result.Parts[i])
			} else {
				r.dropCache(part.Cache)
			}
		}
	}
	for i := range run {
		for block := range middle.Blocks(run[i : i+1]) {
			if block.Attachment != nil || block.Kind == middle.Text && block.Text != "" {
				parts = append(parts, block)
			}
		}
		if len(parts) > 0 || !middle.Has(run[i:i+1], middle.Result) {
			r.userTurn(parts)
		}
		parts = parts[:0]
	}
}

func (r requestWriter) keepsCache(block *middle.Block) bool {
	return block.Cache != nil && block.Cache.Name == middle.CacheBreakpoint && r.target.OpenAI
}

func (r requestWriter) userTurn(parts []*middle.Block) {
	w := r.w.Object("").String("role", "user")
	defer w.End()
	if len(parts) == 0 {
		w.Text("content")
		return
	}
	if first := parts[0]; len(parts) == 1 && first.Kind == middle.Text && !r.keepsCache(first) {
		w.Text("content", first.Text)
		r.dropCache(first.Cache)
		return
	}
	w.List("content")
	for _, part := range parts {
		switch part.Kind {
		case middle.Image:
			part.WriteURL(w.Typed("", "image_url").Object("image_url"), "url").TextIf("detail", part.Attachment.Detail).End()
		case middle.File:
			if part.Attachment.Media == "" {
				r.Refuse(part.Attachment.Field, "is a link to a file, which chat does not take")
			}
			part.WriteURL(w.Typed("", "file").Object("file").Text("filename", part.FileName()), "file_data").End()
		default:
			w.Typed("", "text").Text("text", part.Text)
		}
		if r.keepsCache(part) {
			w.Raw(part.Cache.Name, part.Cache.Value)
		} else {
			r.dropCache(part.Cache)
		}
		w.End()
	}
	w.End()
}
