package responses

import (
	"cmp"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

type reader struct {
	s *middle.Stream
	// items are by output_index and by id, since some servers give only one of them, and some change the id.
	items          map[string]*item
	status, reason string
	seen           struct{ text, reasoning, call bool }
}

type item struct {
	// part is a call's, or the latest of reasoning.
	part           *middle.Part
	streamed, done bool
}

// NewReader returns a reader of a response or its events.
func NewReader(s *middle.Stream) middle.Reader { return &reader{s: s, items: map[string]*item{}} }

func (r *reader) Whole(response rawjson.Value) error {
	if !response.Get("output").IsList() {
		return middle.ErrShape
	}
	return r.end(response)
}

func (r *reader) Event(event rawjson.Value) error {
	delta := event.Get("delta").Text()
	switch kind := event.Get("type").Text(); kind {
	case "response.created", "response.in_progress":
		r.s.Identify(event.Get("response"))
	case "response.output_item.added":
		r.identifyCall(r.itemOf(event), event.Get("item"))
	case "response.output_text.delta":
		r.say(r.itemOf(event), middle.Text, delta)
	case "response.refusal.delta":
		r.say(r.itemOf(event), middle.Refusal, delta)
	case "response.reasoning_summary_text.delta", "response.reasoning_text.delta", "response.reasoning.delta":
		r.think(r.itemOf(event), delta)
	case "response.reasoning_summary_part.added":
		if it := r.itemOf(event); it.streamed {
			r.think(it, `\n\n`)
		}
	case "response.function_call_arguments.delta":
		it := r.itemOf(event)
		if it.part == nil {
			it.part = r.s.Start(middle.Call)
		}
		return r.s.Add(it.part, delta)
	case "response.output_item.done":
		return r.finish(r.itemOf(event), event.Get("item"))
	case Completed, Incomplete:
		r.status = strings.Clone(strings.TrimPrefix(string(kind), "response."))
		return r.end(event.Get("response"))
	}
	return nil
}

func (r *reader) Stop() (middle.Stop, error) {
	switch {
	case r.status == "" || r.status == "completed":
		return middle.Finished, nil
	case r.status == "incomplete" && (r.reason == "max_output_tokens" || r.reason == "max_tokens" || r.reason == ""):
		return middle.Length, nil
	case r.status == "incomplete" && r.reason == "content_filter":
		return middle.Filtered, nil
	}
	return 0, middle.ErrStop
}

func (r *reader) itemOf(event rawjson.Value) *item {
	index, id := string(event.Get("output_index")), string(cmp.Or(event.Get("item_id"), event.Get("item", "id"), event.Get("item", "call_id")))
	it := r.items[cmp.Or(index, id)]
	// A server may number every item 0.
	if it == nil || event.Get("type").Text() == "response.output_item.added" {
		it = &item{}
		r.items[strings.Clone(cmp.Or(index, id))] = it
		if id != "" {
			r.items[strings.Clone(id)] = it
		}
	}
	return it
}

// end takes from the whole response what no event has brought.
func (r *reader) end(response rawjson.Value) error {
	r.s.Identify(response)
	r.status = cmp.Or(strings.Clone(response.Get("status").Str()), r.status)
	r.reason = strings.Clone(response.Get("incomplete_details", "reason").Str())
	// An item with an unknown id may be one whose events had another. So it counts only if none of its kind came.
	seen := r.seen
	for _, whole := range response.Get("output").Items() {
		it, kind := r.items[string(whole.Get("id"))], whole.Get("type").Text()
		if it == nil && (kind == "message" && seen.text || kind == "reasoning" && seen.reasoning || kind == "function_call" && seen.call) {
			continue
		} else if it == nil {
			it = &item{}
		}
		if err := r.finish(it, whole); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) say(it *item, kind middle.Kind, text rawjson.Text) {
	it.streamed, r.seen.text = it.streamed || text != "", r.seen.text || text != ""
	r.s.Say(kind, text)
}

func (r *reader) think(it *item, text rawjson.Text) {
	if text == "" {
		return
	}
	if it.part.Closed() || it.part.Kind != middle.Reasoning {
		it.part = r.s.Start(middle.Reasoning)
	}
	it.streamed, r.seen.reasoning = true, true
	_ = r.s.Add(it.part, text) // only a closed block refuses
}

func (r *reader) identifyCall(it *item, whole rawjson.Value) bool {
	if whole.Get("type").Text() != "function_call" {
		return false
	}
	if it.part == nil || it.part.Kind == middle.Reasoning {
		it.part = r.s.Start(middle.Call)
	}
	r.seen.call = true
	if !it.part.Opened() {
		it.part.ID = cmp.Or(whole.Get("call_id").Text(), it.part.ID).Clone()
		it.part.Name = cmp.Or(whole.Get("name").Text(), it.part.Name).Clone()
	}
	return true
}

func (r *reader) finish(it *item, whole rawjson.Value) (err error) {
	if it.done {
		return nil
	}
	it.done = true
	isCall := r.identifyCall(it, whole)
	switch kind := whole.Get("type").Text(); {
	case isCall && !it.part.HasText():
		err = r.s.Add(it.part, middle.Arguments(whole.Get("arguments")))
	case kind == "reasoning":
		r.finishReasoning(it, whole)
	case kind == "message" && !it.streamed:
		r.say(it, middle.Text, whole.Get("content").Text())
		for _, part := range whole.Get("content").Items() {
			r.say(it, middle.Text, part.Get("text").Text())
			r.say(it, middle.Refusal, part.Get("refusal").Text())
		}
	}
	r.s.Finish(it.part)
	return err
}

func (r *reader) finishReasoning(it *item, whole rawjson.Value) {
	summary, content, encrypted := whole.Get("summary"), whole.Get("content"), whole.Get("encrypted_content")
	if !it.streamed {
		shown := summary
		if shown.IsEmpty() {
			shown = content
		}
		for _, part := range shown.Items() {
			if it.streamed {
				r.think(it, `\n\n`)
			}
			r.think(it, part.Get("text").Text())
		}
	}
	r.seen.reasoning = true
	if encrypted.IsEmpty() && content.IsEmpty() {
		return
	}
	w := new(rawjson.Writer).Object("").Raw("id", whole.Get("id")).Raw("summary", summary).Raw("encrypted_content", encrypted)
	if !content.IsEmpty() {
		w.Raw("content", content)
	}
	seal := &middle.Seal{Dialect: middle.Responses, Source: r.s.Origin.Account, Data: rawjson.Of(w.Finish())}
	if it.part.Closed() || it.part.Kind != middle.Reasoning {
		r.s.SealBefore(nil, seal)
	} else {
		it.part.Sealer = func(rawjson.Text) *middle.Seal { return seal }
	}
}
