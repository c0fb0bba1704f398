package responses

import (
	"cmp"
	"strconv"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// echoed are the settings that a response repeats, with their defaults.
var echoed = []middle.Setting{
	{Name: "temperature", Value: "1"}, {Name: "top_p", Value: "1"}, {Name: "max_output_tokens", Value: "null"},
	{Name: "parallel_tool_calls", Value: "true"}, {Name: "tool_choice", Value: `"auto"`}, {Name: "metadata", Value: "{}"},
	{Name: "text", Value: `{"format":{"type":"text"}}`}, {Name: "prompt_cache_key", Value: "null"}, {Name: "safety_identifier", Value: "null"},
}

// fixed are the other fields that strict clients require. The prompt and the tools are not kept for so long.
const fixed rawjson.Value = `{"error":null,"instructions":null,"tools":[],"reasoning":null,"previous_response_id":null,"store":false,"background":false,` +
	`"truncation":"disabled","service_tier":"default","max_tool_calls":null,"top_logprobs":0,"presence_penalty":0,"frequency_penalty":0}`

const inProgress = "in_progress"

// form is how a kind of block is written. part and partEvent are empty for a call.
type form struct{ item, idPrefix, field, textEvent, list, part, partEvent, partIndex string }

var forms = [...]form{
	middle.Text:      {"message", "msg_", "text", "response.output_text", "content", "output_text", "response.content_part", "content_index"},
	middle.Refusal:   {"message", "msg_", "refusal", "response.refusal", "content", "refusal", "response.content_part", "content_index"},
	middle.Reasoning: {"reasoning", "rs_", "text", "response.reasoning_summary_text", "summary", "summary_text", "response.reasoning_summary_part", "summary_index"},
	middle.Call:      {item: "function_call", idPrefix: "fc_", field: "arguments", textEvent: "response.function_call_arguments"},
	middle.FreeCall:  {item: "custom_tool_call", idPrefix: "ctc_", field: "input", textEvent: "response.custom_tool_call_input"},
}

type writer struct {
	w      *rawjson.Writer
	answer *middle.Answer
	echo   rawjson.Value
	// index is the open item's. hasPart is set once its text has begun.
	index, sequence int
	hasPart         bool
}

// WriteAnswer writes a whole response.
func WriteAnswer(w *rawjson.Writer, a *middle.Answer, reply middle.Reply) {
	s := writer{w: w, answer: a, echo: reply.Echo}
	s.response("", statusOf(a))
}

// NewWriter returns a writer of a response's events.
func NewWriter(w *rawjson.Writer, reply middle.Reply) middle.Writer {
	return &writer{w: w, echo: reply.Echo}
}

func statusOf(a *middle.Answer) string {
	if a.Stop == middle.Length || a.Stop == middle.Filtered {
		return "incomplete"
	}
	return "completed"
}

func (s *writer) response(key, status string) *rawjson.Writer {
	a := s.answer
	w := s.w.Object(key).Text("id", "resp_", a.ID).String("object", "response").Int("created_at", a.Created).String("status", status).Text("model", a.Model)
	w.List("output")
	for i := range a.Blocks {
		s.item("", i, &a.Blocks[i], true)
	}
	w.End()
	switch a.Stop {
	case middle.Length:
		w.Object("incomplete_details").String("reason", "max_output_tokens").End()
	case middle.Filtered:
		w.Object("incomplete_details").String("reason", "content_filter").End()
	default:
		w.Raw("incomplete_details", "null")
	}
	if u := a.Usage; status == inProgress {
		w.Raw("usage", "null")
	} else {
		w.Object("usage").Int("input_tokens", u.Input).Int("output_tokens", u.Output).Int("total_tokens", u.Input+u.Output)
		w.Object("input_tokens_details").Int("cached_tokens", u.CacheRead).Int("cache_write_tokens", u.CacheWrite).End()
		w.Object("output_tokens_details").Int("reasoning_tokens", u.Reasoning).End().End()
	}
	w.Raw("completed_at", "null")
	for _, setting := range echoed {
		w.Raw(setting.Name, cmp.Or(s.echo.Get(setting.Name), setting.Value))
	}
	for name, value := range fixed.Fields {
		w.Raw(name, value)
	}
	return w.End()
}

func (s *writer) itemID(key string, index int, b *middle.Block) *rawjson.Writer {
	return s.w.Text(key, rawjson.Text(forms[b.Kind].idPrefix), s.answer.ID, rawjson.Text(strconv.Itoa(index)))
}

func (s *writer) item(key string, index int, b *middle.Block, done bool) *rawjson.Writer {
	f, status, text := forms[b.Kind], inProgress, rawjson.Text("")
	if done {
		status, text = "completed", b.Text
	}
	if done && b.Failed {
		status = "incomplete"
	}
	w := s.w.Typed(key, f.item)
	s.itemID("id", index, b)
	switch b.Kind {
	case middle.Call, middle.FreeCall:
		return w.String("status", status).Text("call_id", b.ID).TextIf("namespace", b.Namespace).Text("name", b.Name).Text(f.field, text).End()
	case middle.Reasoning:
		w.TextIf("encrypted_content", b.ID)
	default:
		w.String("status", status).String("role", "assistant")
	}
	w.List(f.list)
	if text != "" {
		s.part("", b, text)
	}
	return w.End().End()
}

func (s *writer) part(key string, b *middle.Block, text rawjson.Text) *rawjson.Writer {
	s.w.Typed(key, forms[b.Kind].part).Text(forms[b.Kind].field, text)
	if b.Kind == middle.Text {
		s.w.Raw("annotations", "[]").Raw("logprobs", "[]")
	}
	return s.w.End()
}

func (s *writer) event(kind string) *rawjson.Writer {
	s.sequence++
	return s.w.Event(kind).Int("sequence_number", int64(s.sequence-1))
}

// within begins an event about the open item's text.
func (s *writer) within(kind string, b *middle.Block) *rawjson.Writer {
	s.event(kind).Int("output_index", int64(s.index))
	if name := forms[b.Kind].partIndex; name != "" {
		s.w.Int(name, 0)
	}
	return s.itemID("item_id", s.index, b)
}

func (s *writer) text(suffix, field string, b *middle.Block, text rawjson.Text) {
	s.within(forms[b.Kind].textEvent+suffix, b).Text(field, text)
	if b.Kind == middle.Text {
		s.w.Raw("logprobs", "[]")
	}
	s.w.EndEvent()
}

func (s *writer) Begin(a *middle.Answer) {
	s.answer = a
	for _, kind := range [...]string{"response.created", "response.in_progress"} {
		s.event(kind)
		(&writer{w: s.w, answer: &middle.Answer{ID: a.ID, Model: a.Model, Created: a.Created}, echo: s.echo}).response("response", inProgress).EndEvent()
	}
}

func (s *writer) Open(b *middle.Block) {
	s.event("response.output_item.added").Int("output_index", int64(s.index))
	s.item("item", s.index, b, false).EndEvent()
}

func (s *writer) Add(b *middle.Block, text rawjson.Text) {
	if f := forms[b.Kind]; !s.hasPart && f.part != "" {
		s.within(f.partEvent+".added", b)
		s.part("part", b, "").EndEvent()
	}
	s.hasPart = true
	s.text(".delta", "delta", b, text)
}

func (s *writer) Close(b *middle.Block) {
	f := forms[b.Kind]
	if s.hasPart {
		s.text(".done", f.field, b, b.Text)
	}
	if s.hasPart && f.part != "" {
		s.within(f.partEvent+".done", b)
		s.part("part", b, b.Text).EndEvent()
	}
	s.event("response.output_item.done").Int("output_index", int64(s.index))
	s.item("item", s.index, b, true).EndEvent()
	s.index, s.hasPart = s.index+1, false
}

func (s *writer) End(a *middle.Answer) {
	s.event("response." + statusOf(a))
	s.response("response", statusOf(a)).EndEvent()
}
