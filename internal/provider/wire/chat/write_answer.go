package chat

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// Done is the data of a stream's last event.
const Done = "[DONE]"

var finishReasons = [...]string{middle.Finished: "stop", middle.CalledTools: "tool_calls", middle.Length: "length", middle.Filtered: "content_filter"}

var textFields = [...]string{middle.Text: "content", middle.Reasoning: reasoningContent, middle.Refusal: "refusal"}

func isCall(b middle.Block) bool { return b.Kind == middle.Call || b.Kind == middle.FreeCall }

// WriteAnswer writes a whole completion.
func WriteAnswer(w *rawjson.Writer, a *middle.Answer, _ middle.Reply) {
	writeHead(w.Object(""), a, "chat.completion").List("choices").Object("").Int("index", 0).Object("message").String("role", "assistant")
	for _, kind := range [...]middle.Kind{middle.Text, middle.Reasoning, middle.Refusal} {
		has := slices.ContainsFunc(a.Blocks, func(b middle.Block) bool { return b.Kind == kind })
		if has || kind == middle.Text && !slices.ContainsFunc(a.Blocks, isCall) {
			w.Quote(textFields[kind])
			for _, block := range a.Blocks {
				if block.Kind == kind {
					w.More(block.Text)
				}
			}
			w.End()
		} else if kind == middle.Text {
			w.Raw("content", "null")
		}
	}
	if slices.ContainsFunc(a.Blocks, isCall) {
		w.List("tool_calls")
		for _, block := range a.Blocks {
			if isCall(block) {
				writeCall(w.Object(""), &block, block.Text).End()
			}
		}
		w.End()
	}
	w.End().String("finish_reason", finishReasons[a.Stop]).End().End()
	writeUsage(w, a.Usage).End()
}

func writeHead(w *rawjson.Writer, a *middle.Answer, object string) *rawjson.Writer {
	return w.Text("id", a.ID).String("object", object).Int("created", a.Created).Text("model", a.Model)
}

func callFields(b *middle.Block) (kind, input string) {
	if b.Kind == middle.FreeCall {
		return "custom", "input"
	}
	return "function", "arguments"
}

func writeCall(w *rawjson.Writer, b *middle.Block, text rawjson.Text) *rawjson.Writer {
	kind, input := callFields(b)
	return w.Text("id", b.ID).String("type", kind).Object(kind).Text("name", b.Name).Text(input, text).End()
}

func writeUsage(w *rawjson.Writer, u middle.Usage) *rawjson.Writer {
	w.Object("usage").Int("prompt_tokens", u.Input).Int("completion_tokens", u.Output).Int("total_tokens", u.Input+u.Output)
	w.Object("prompt_tokens_details").Int("cached_tokens", u.CacheRead).Int("cache_write_tokens", u.CacheWrite).End()
	if u.Reasoning > 0 {
		w.Object("completion_tokens_details").Int("reasoning_tokens", u.Reasoning).End()
	}
	return w.End()
}

type writer struct {
	w      *rawjson.Writer
	answer *middle.Answer
	usage  bool
	calls  int64
}

// NewWriter returns a writer of chunks.
func NewWriter(w *rawjson.Writer, reply middle.Reply) middle.Writer {
	return &writer{w: w, usage: reply.Usage}
}

func (s *writer) choices() *rawjson.Writer {
	return writeHead(s.w.Event(""), s.answer, "chat.completion.chunk").List("choices")
}

func (s *writer) delta(finish rawjson.Value) *rawjson.Writer {
	return s.choices().Object("").Int("index", 0).Raw("finish_reason", finish).Object("delta")
}

func (s *writer) call() *rawjson.Writer {
	return s.delta("null").List("tool_calls").Object("").Int("index", s.calls)
}

func (s *writer) Begin(a *middle.Answer) {
	s.answer = a
	s.delta("null").String("role", "assistant").Text("content").EndEvent()
}

func (s *writer) Open(b *middle.Block) {
	if isCall(*b) {
		writeCall(s.call(), b, "").EndEvent()
	}
}

func (s *writer) Add(b *middle.Block, text rawjson.Text) {
	if isCall(*b) {
		kind, input := callFields(b)
		s.call().Object(kind).Text(input, text).EndEvent()
	} else {
		s.delta("null").Text(textFields[b.Kind], text).EndEvent()
	}
}

func (s *writer) Close(b *middle.Block) {
	if isCall(*b) {
		s.calls++
	}
}

func (s *writer) End(a *middle.Answer) {
	s.delta(rawjson.Text(finishReasons[a.Stop]).Quoted()).EndEvent()
	if s.usage {
		writeUsage(s.choices().End(), a.Usage).EndEvent()
	}
	s.w.Bytes = sse.Event{Data: []byte(Done)}.Append(s.w.Bytes)
}
