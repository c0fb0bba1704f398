package chat

import (
	"cmp"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/middle"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// The fields in which servers give reasoning, and want it back.
const (
	reasoningContent = "reasoning_content" // DeepSeek, Kimi, llama.cpp
	reasoningText    = "reasoning"         // Groq, vLLM, OpenRouter
	reasoningDetails = "reasoning_details" // OpenRouter
	extraContent     = "extra_content"     // Gemini's signature of a call
)

type reader struct {
	s       *middle.Stream
	finish  string
	counter callCounter
	calls   []*call
	thought *thought
}

type call struct {
	*middle.Part
	// id is the server's, which the part's may stop being.
	id     rawjson.Text
	signed bool
}

type thought struct {
	*middle.Part
	field   string
	details []*rawjson.Object
	// lastDetail tells the pieces of one detail from the next.
	lastDetail string
}

// NewReader returns a reader of a completion or its chunks.
func NewReader(s *middle.Stream) middle.Reader { return &reader{s: s} }

func (r *reader) Whole(answer rawjson.Value) error {
	for _, choice := range answer.Get("choices").Items() {
		if message := choice.Get("message"); message.IsObject() {
			r.s.Identify(answer)
			r.finish = choice.Get("finish_reason").Str()
			return r.message(message, true)
		}
	}
	return middle.ErrShape
}

func (r *reader) Event(chunk rawjson.Value) error {
	r.s.Identify(chunk) // Azure's first chunk has neither id nor model
	for _, choice := range chunk.Get("choices").Items() {
		if index, _ := choice.Get("index").Number(); index != 0 {
			continue
		}
		r.finish = cmp.Or(strings.Clone(choice.Get("finish_reason").Str()), r.finish)
		if err := r.message(choice.Get("delta"), false); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) Stop() (middle.Stop, error) {
	switch strings.ToLower(r.finish) {
	case "", "stop", "tool_calls", "function_call", "eos", "eos_token", "end_turn", "stop_sequence", "tool_use":
		return middle.Finished, nil
	case "length", "model_length", "max_tokens", "repetition":
		return middle.Length, nil
	case "content_filter":
		return middle.Filtered, nil
	}
	return 0, middle.ErrStop
}

func (r *reader) message(message rawjson.Value, whole bool) error {
	var content, refusal, calls, details, reasoning, oldCall rawjson.Value
	var field string
	for name, value := range message.Fields {
		switch name {
		case "content":
			content = value
		case "refusal":
			refusal = value
		case "tool_calls":
			calls = value
		case "function_call":
			oldCall = value
		case reasoningDetails:
			details = value
		case reasoningContent:
			if value.Text() != "" {
				field, reasoning = reasoningContent, value
			}
		case reasoningText:
			if value.Text() != "" && field == "" { // some servers send the same text under both names
				field, reasoning = reasoningText, value
			}
		}
	}
	r.think(field, reasoning.Text(), details)
	r.s.Say(middle.Text, content.Text())
	for _, part := range content.Items() { // Mistral
		for _, inner := range part.Get("thinking").Items() {
			r.think("", inner.Get("text").Text(), "")
		}
		r.s.Say(middle.Text, part.Get("text").Text())
	}
	r.s.Say(middle.Refusal, refusal.Text())
	if !oldCall.IsEmpty() && calls.IsEmpty() {
		calls = `[{"index":0,"function":` + oldCall + `}]`
	}
	for _, fragment := range calls.Items() {
		number := len(r.calls)
		if !whole {
			number = r.counter.number(fragment)
		}
		if err := r.call(number, fragment); err != nil {
			return err
		}
	}
	return nil
}

func (r *reader) think(field string, text rawjson.Text, details rawjson.Value) {
	if text == "" && details.IsEmpty() {
		return
	}
	if part := r.s.Last(middle.Reasoning); r.thought == nil || r.thought.Part != part {
		t := &thought{Part: part}
		r.thought, part.Sealer = t, func(text rawjson.Text) *middle.Seal { return t.seal(text, r.s.Origin) }
	}
	t := r.thought
	t.field = cmp.Or(t.field, field)
	for _, piece := range details.Items() {
		t.addDetail(piece)
	}
	_ = r.s.Add(t.Part, text) // only a closed block refuses
}

func (t *thought) addDetail(piece rawjson.Value) {
	identity := string(piece.Get("type")) + " " + string(piece.Get("index"))
	if identity != t.lastDetail || piece.Get("data") != "" {
		t.details, t.lastDetail = append(t.details, &rawjson.Object{}), identity
	}
	detail := t.details[len(t.details)-1]
	for key, value := range rawjson.Fields(gjson.Parse(strings.Clone(string(piece)))) {
		if key.Str == "text" || key.Str == "summary" {
			detail.Extend(key.Str, value)
		} else {
			detail.Update(key.Str, value)
		}
	}
}

func (t *thought) seal(text rawjson.Text, from middle.Origin) *middle.Seal {
	w, source := new(rawjson.Writer).Object(""), from.Host
	switch {
	case t.details != nil:
		w.List(reasoningDetails)
		for _, detail := range t.details {
			w.Raw("", rawjson.Of(detail.Bytes()))
		}
		source = from.Account
	case t.field != "":
		w.Text(t.field, text)
	default:
		return nil
	}
	return &middle.Seal{Dialect: middle.Chat, Source: source, Data: rawjson.Of(w.Finish())}
}

func (r *reader) call(number int, fragment rawjson.Value) error {
	if number == len(r.calls) {
		r.calls = append(r.calls, &call{Part: r.s.Start(middle.Call)})
	}
	c, extra := r.calls[number], fragment.Get(extraContent)
	if !c.Opened() {
		if c.id == "" {
			c.id = fragment.Get("id").Text().Clone()
		}
		if name := fragment.Get("function", "name").Text(); name != c.Name { // some servers repeat it, some split it
			c.Name = (c.Name + name).Clone()
		}
		if c.id == "" && (!extra.IsEmpty() || !fragment.Get("function", "arguments").IsEmpty() && c.Name != "") {
			c.id = middle.NewCallID() // a signature must name its call
		}
		c.ID = c.id
	}
	if !extra.IsEmpty() && !c.signed {
		data := new(rawjson.Writer).Object("").Text("call", c.id).Raw(extraContent, extra).Finish()
		c.signed = true
		r.s.SealBefore(c.Part, &middle.Seal{Dialect: middle.Chat, Source: r.s.Origin.Account, Data: rawjson.Of(data)})
	}
	return r.s.Add(c.Part, middle.Arguments(fragment.Get("function", "arguments")))
}
