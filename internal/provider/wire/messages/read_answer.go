package messages

import (
	"cmp"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// The types of a stream's events.
const (
	MessageStart = "message_start"
	BlockStart   = "content_block_start"
	BlockDelta   = "content_block_delta"
	BlockStop    = "content_block_stop"
	MessageDelta = "message_delta"
	MessageStop  = "message_stop"
)

type reader struct {
	s      *middle.Stream
	reason string
	open   map[float64]*openBlock
}

// openBlock has no Part if no other dialect has its kind.
type openBlock struct {
	*middle.Part
	// input is what a call began with. It counts only if no fragment follows.
	input     rawjson.Text
	signature []byte
}

// NewReader returns a reader of a message or its events.
func NewReader(s *middle.Stream) middle.Reader { return &reader{s: s, open: map[float64]*openBlock{}} }

func (r *reader) Whole(answer rawjson.Value) error {
	content := answer.Get("content")
	if !content.IsList() {
		return middle.ErrShape
	}
	r.s.Identify(answer)
	r.reason = answer.Get("stop_reason").Str()
	for _, block := range content.Items() {
		if err := r.stop(r.start(block)); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) Event(event rawjson.Value) error {
	index, _ := event.Get("index").Number()
	switch event.Get("type").Text() {
	case MessageStart:
		r.s.Identify(event.Get("message"))
	case BlockStart:
		if err := r.stop(r.open[index]); err != nil {
			return err
		}
		r.open[index] = r.start(event.Get("content_block"))
	case BlockDelta:
		return r.add(r.open[index], event.Get("delta"))
	case BlockStop:
		defer delete(r.open, index)
		return r.stop(r.open[index])
	case MessageDelta:
		r.reason = cmp.Or(strings.Clone(event.Get("delta", "stop_reason").Str()), r.reason)
	}
	return nil
}

func (r *reader) Stop() (middle.Stop, error) {
	switch r.reason {
	case "", "end_turn", "stop_sequence", "tool_use":
		return middle.Finished, nil
	case "max_tokens", "model_context_window_exceeded":
		return middle.Length, nil
	case "refusal":
		return middle.Filtered, nil
	}
	return 0, middle.ErrStop
}

func (r *reader) start(block rawjson.Value) *openBlock {
	b := &openBlock{}
	seal := func(w *rawjson.Writer) *middle.Seal {
		return &middle.Seal{Dialect: middle.Messages, Source: r.s.Origin.Account, Data: rawjson.Of(w.Finish())}
	}
	switch block.Get("type").Text() {
	case "text":
		b.Part = r.s.Start(middle.Text)
		_ = r.s.Add(b.Part, block.Get("text").Text()) // only a closed block refuses
	case "thinking":
		b.Part, b.signature = r.s.Start(middle.Reasoning), []byte(block.Get("signature").Text())
		b.Sealer = func(text rawjson.Text) *middle.Seal {
			if text == "" && len(b.signature) == 0 {
				return nil
			}
			return seal(new(rawjson.Writer).Object("").Text("thinking", text).Text("signature", rawjson.Text(b.signature)))
		}
		_ = r.s.Add(b.Part, block.Get("thinking").Text())
	case "redacted_thinking":
		r.s.SealBefore(nil, seal(new(rawjson.Writer).Object("").Text("data", block.Get("data").Text())))
	case "tool_use":
		b.Part, b.input = r.s.Start(middle.Call), middle.Arguments(block.Get("input")).Clone()
		b.ID, b.Name = block.Get("id").Text().Clone(), block.Get("name").Text().Clone()
	}
	return b
}

func (r *reader) add(b *openBlock, delta rawjson.Value) error {
	text, arguments := delta.Get("text").Text(), delta.Get("partial_json").Text()
	switch {
	case text != "" && (b == nil || b.Closed() || b.Kind != middle.Text):
		r.s.Say(middle.Text, text)
	case b == nil && arguments != "":
		return middle.ErrShape
	case b == nil || b.Part == nil:
	case b.Kind == middle.Text:
		return r.s.Add(b.Part, text)
	case b.Kind == middle.Reasoning:
		b.signature = append(b.signature, delta.Get("signature").Text()...)
		return r.s.Add(b.Part, delta.Get("thinking").Text())
	default:
		return r.s.Add(b.Part, arguments)
	}
	return nil
}

func (r *reader) stop(b *openBlock) (err error) {
	if b == nil || b.Closed() {
		return nil
	}
	if !b.HasText() {
		err = r.s.Add(b.Part, b.input)
	}
	r.s.Finish(b.Part)
	return err
}
