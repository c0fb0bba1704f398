package responses

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// leastOutputTokens is the lowest limit that Responses takes.
const leastOutputTokens = 16

type requestWriter struct {
	*middle.Request
	w      *rawjson.Writer
	target middle.Target
}

// WriteRequest writes a request's body. What it cannot write goes into the request's notes.
func WriteRequest(request *middle.Request, t middle.Target) []byte {
	r := requestWriter{request, request.NewBody(), t}
	r.w.Object("").Text("model", r.ModelFor(t))
	system, rest := r.Opening()
	if len(system) > 0 {
		middle.JoinTexts(r.w.Quote("instructions"), system...).End()
		r.dropCaches(system)
	}
	r.w.List(fieldInput)
	for run := range middle.Runs(rest) {
		if run[0].Role == middle.Assistant {
			r.assistantItems(run)
		} else {
			r.userItems(run)
		}
	}
	r.w.End()
	r.tools()
	r.settings()
	return r.w.Finish()
}

func (r requestWriter) settings() {
	w := r.w
	r.WriteOpenAI(w, middle.Responses, r.target)
	if r.Stops.Value != "" {
		r.Refuse(r.Stops.Name, "asks for stop sequences, which Responses lacks")
	}
	if limit, given := r.MaxTokens.Value.Number(); given && limit < leastOutputTokens {
		w.Int("max_output_tokens", leastOutputTokens)
	} else {
		w.Raw("max_output_tokens", r.MaxTokens.Value)
	}
	if r.Effort.Value != "" {
		w.Object("reasoning").Raw("effort", r.Effort.Value).End()
	}
	if r.Format.JSON || r.Verbosity.Value != "" {
		w.Object("text").Raw("verbosity", r.Verbosity.Value)
		if r.Format.Schema != "" {
			r.Format.WriteSchema(w.Typed("format", "json_schema")).End()
		} else if r.Format.JSON {
			w.Typed("format", "json_object").End()
		}
		w.End()
	}
	// The caller cannot continue the response by its id, so its reasoning must come with it.
	w.Bool("store", false).List("include").String("", encryptedReasoning).End()
	if r.target.Stream {
		w.Bool("stream", true)
	}
}

func (r requestWriter) tools() {
	if len(r.Tools) == 0 {
		return
	}
	w := r.w.List("tools")
	for _, tool := range r.Tools {
		// Left out, strict would be true.
		w.Typed("", "function").Text("name", tool.Name).TextIf("description", tool.Description).Raw("parameters", tool.SchemaOrNone()).Bool("strict", tool.Strict).End()
		if tool.Cache != nil {
			r.Drop(tool.Cache.Name)
		}
	}
	w.End()
	if r.Choice.Name != "" {
		w.Typed("tool_choice", "function").Text("name", r.Choice.Name).End()
	} else if r.Choice.Mode != "" {
		w.String("tool_choice", r.Choice.Mode)
	}
}

func (r requestWriter) dropCaches(turns []middle.Turn) {
	for block := range middle.Blocks(turns) {
		if block.Cache != nil {
			r.Drop(block.Cache.Name)
		}
	}
}

func (r requestWriter) assistantItems(run []middle.Turn) {
	r.dropCaches(run)
	// Reasoning with nothing after it is refused, so it waits for the next item.
	var waiting []rawjson.Value
	for b := range middle.Blocks(run) {
		switch {
		case b.Kind == middle.Reasoning:
			waiting = append(waiting, b.Seal.Data)
			continue
		case b.Attachment != nil:
			r.Refuse(b.Attachment.Field, "is not in a user's turn")
		case b.Kind == middle.Text && b.Text == "":
			continue
		}
		for _, item := range waiting {
			r.reasoning(item)
		}
		waiting = nil
		if b.Kind == middle.Call {
			r.w.Typed("", "function_call").Text("call_id", r.CallID(b.ID, middle.Responses, r.target)).Text("name", b.Name).Text("arguments", b.ArgumentsOrNone()).End()
		} else {
			r.w.Typed("", "message").String("role", "assistant").Text("content", b.Text).End()
		}
	}
	if waiting != nil {
		r.DropReasoning()
	}
}

// reasoning sends an id only with encrypted content. Alone it would name stored state, which could be another tenant's.
func (r requestWriter) reasoning(item rawjson.Value) {
	w := r.w.Typed("", "reasoning")
	if encrypted := item.Get("encrypted_content").Text(); encrypted != "" {
		w.TextIf("id", item.Get("id").Text()).Text("encrypted_content", encrypted)
	}
	w.List("summary")
	for _, summary := range item.Get("summary").Items() {
		w.Raw("", summary)
	}
	w.End().Raw("content", item.Get("content")).End()
}

func (r requestWriter) userItems(run []middle.Turn) {
	for result := range middle.Blocks(run) {
		if result.Kind != middle.Result {
			continue
		}
		w := r.w.Typed("", "function_call_output").Text("call_id", r.CallID(result.ID, middle.Responses, r.target))
		content := []middle.Turn{{Blocks: result.Parts}}
		if slices.ContainsFunc(result.Parts, func(b middle.Block) bool { return b.Attachment != nil }) {
			r.parts("output", result.ErrorPrefix(), result.Parts)
		} else {
			middle.JoinTexts(w.Quote("output").More(result.ErrorPrefix()), content...).End()
			r.dropCaches(content)
		}
		if result.Cache != nil {
			r.Drop(result.Cache.Name)
		}
		w.End()
	}
	for _, turn := range run {
		if slices.ContainsFunc(turn.Blocks, func(b middle.Block) bool { return b.Kind != middle.Result }) {
			r.w.Typed("", "message").String("role", "user")
			r.parts("content", "", turn.Blocks)
			r.w.End()
		}
	}
}

func (r requestWriter) parts(key string, prefix rawjson.Text, blocks []middle.Block) {
	w := r.w.List(key)
	if prefix != "" {
		w.Typed("", "input_text").Text("text", prefix).End()
	}
	for _, b := range blocks {
		switch {
		case b.Kind == middle.Result:
			continue
		case b.Kind == middle.Image && b.Attachment.Detail == "":
			b.WriteURL(w.Typed("", "input_image"), "image_url").String("detail", "auto")
		case b.Kind == middle.Image:
			b.WriteURL(w.Typed("", "input_image"), "image_url").Text("detail", b.Attachment.Detail)
		case b.Kind == middle.File && b.Attachment.Media == "":
			b.WriteURL(w.Typed("", "input_file"), "file_url")
		case b.Kind == middle.File:
			b.WriteURL(w.Typed("", "input_file").Text("filename", b.FileName()), "file_data")
		default:
			w.Typed("", "input_text").Text("text", b.Text)
		}
		if b.Cache != nil && b.Cache.Name == middle.CacheBreakpoint {
			w.Raw(b.Cache.Name, b.Cache.Value)
		} else if b.Cache != nil {
			r.Drop(b.Cache.Name)
		}
		w.End()
	}
	w.End()
}
