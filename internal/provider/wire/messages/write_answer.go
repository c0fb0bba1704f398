package messages

import (
	"cmp"
	"slices"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// WriteAnswer writes a whole message.
func WriteAnswer(w *rawjson.Writer, a *middle.Answer, _ middle.Reply) {
	writeHead(w.Object(""), a).List("content")
	for _, block := range a.Blocks {
		writeBlock(w, "", block)
	}
	refused := slices.ContainsFunc(a.Blocks, func(b middle.Block) bool { return b.Kind == middle.Refusal })
	writeUsage(writeStop(w.End(), a.Stop, refused), a.Usage).End()
}

func writeHead(w *rawjson.Writer, a *middle.Answer) *rawjson.Writer {
	return w.Text("id", a.ID).String("type", "message").String("role", "assistant").Text("model", a.Model)
}

func writeBlock(w *rawjson.Writer, key string, b middle.Block) *rawjson.Writer {
	switch b.Kind {
	case middle.Call:
		input, _ := rawjson.ObjectIn(b.Text.Decode()) // what max_tokens cut short stays empty
		w.Typed(key, "tool_use").Text("id", b.ID).Text("name", b.Name).Raw("input", cmp.Or(input, "{}"))
	case middle.Reasoning:
		w.Typed(key, "thinking").Text("thinking", b.Text).Text("signature", b.ID)
	default:
		w.Typed(key, "text").Text("text", b.Text)
	}
	return w.End()
}

var stopReasons = [...]string{middle.Finished: "end_turn", middle.CalledTools: "tool_use", middle.Length: "max_tokens", middle.Filtered: "refusal"}

func writeStop(w *rawjson.Writer, stop middle.Stop, refused bool) *rawjson.Writer {
	if refused && stop != middle.Length {
		stop = middle.Filtered
	}
	return w.String("stop_reason", stopReasons[stop]).Raw("stop_sequence", "null")
}

func writeUsage(w *rawjson.Writer, u middle.Usage) *rawjson.Writer {
	w.Object("usage").Int("input_tokens", u.Input-u.CacheRead-u.CacheWrite).Int("output_tokens", u.Output)
	w.Int("cache_creation_input_tokens", u.CacheWrite).Int("cache_read_input_tokens", u.CacheRead)
	if u.Reasoning > 0 {
		w.Object("output_tokens_details").Int("thinking_tokens", u.Reasoning).End()
	}
	return w.End()
}

type writer struct {
	w       *rawjson.Writer
	index   int64
	refused bool
}

// NewWriter returns a writer of a message's events.
func NewWriter(w *rawjson.Writer, _ middle.Reply) middle.Writer { return &writer{w: w} }

func (s *writer) block(event string) *rawjson.Writer { return s.w.Event(event).Int("index", s.index) }

func (s *writer) Begin(a *middle.Answer) {
	writeHead(s.w.Event(MessageStart).Object("message"), a).Raw("content", "[]").Raw("stop_reason", "null").Raw("stop_sequence", "null")
	writeUsage(s.w, a.Usage).EndEvent()
}

func (s *writer) Open(b *middle.Block) {
	s.refused = s.refused || b.Kind == middle.Refusal
	writeBlock(s.block(BlockStart), "content_block", middle.Block{Kind: b.Kind, ID: b.ID, Name: b.Name}).EndEvent()
}

func (s *writer) Add(b *middle.Block, text rawjson.Text) {
	kind, field := "text_delta", "text"
	switch b.Kind {
	case middle.Call:
		kind, field = "input_json_delta", "partial_json"
	case middle.Reasoning:
		kind, field = "thinking_delta", "thinking"
	}
	s.block(BlockDelta).Typed("delta", kind).Text(field, text).EndEvent()
}

func (s *writer) Close(b *middle.Block) {
	if b.Kind == middle.Reasoning {
		s.block(BlockDelta).Typed("delta", "signature_delta").Text("signature", b.ID).EndEvent()
	}
	s.block(BlockStop).EndEvent()
	s.index++
}

func (s *writer) End(a *middle.Answer) {
	writeUsage(writeStop(s.w.Event(MessageDelta).Object("delta"), a.Stop, s.refused).End(), a.Usage).EndEvent()
	s.w.Event(MessageStop).EndEvent()
}
