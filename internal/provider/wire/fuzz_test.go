package wire

import (
	"bytes"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

const hello = `{"model":"m","max_tokens":5,"messages":[{"role":"user","content":"Hi"}]}`

// brokenPing has a keep-alive that is not JSON, but that a lenient reader takes for a message's start.
const brokenPing = "data: {\"type\"A\"message_start\"0\"message\"A{\"\nevent: ping\ndata:\"n\n\ndata: {\"type\":\"message_stop\"}"

// relay returns what a caller of e gets for a provider's stream.
func relay(t testing.TB, api API, e Endpoint, request, stream string) (out []byte, s *Stream, err error) {
	t.Helper()
	x, err := Prepare(Target{Server: Server{API: api}}, e, []byte(request), true)
	if err != nil {
		t.Fatal(err)
	}
	return push(&x, stream)
}

func push(x *Exchange, stream string) (out []byte, s *Stream, err error) {
	s = x.NewStream()
	err = sse.Each([]byte(stream), func(event sse.Event) (err error) {
		if !s.Ended() {
			out, err = s.Push(out, event)
		}
		return err
	})
	if err == nil {
		out, err = s.End(out)
	}
	return out, s, err
}

// Each fuzz test reads its input as a caller's request, as a provider's answer, and as a provider's stream.

func FuzzChat(f *testing.F) {
	fuzzDialect(f, Chat, wiretest.ChatRequest, wiretest.ChatStream, interleavedCalls)
}

func FuzzMessages(f *testing.F) {
	fuzzDialect(f, Messages, wiretest.MessagesRequest, wiretest.MessagesStream, brokenPing)
}

func FuzzResponses(f *testing.F) {
	target := only(Responses)
	target.Drop = []string{"stop"}
	fuzzDialect(f, Responses, string(prepare(f, target, Chat, []byte(wiretest.ChatRequest), false).Body))
}

func fuzzDialect(f *testing.F, e Endpoint, seeds ...string) {
	reasoned := wiretest.ReasonedIn[nameOf(e)]
	for _, seed := range append(seeds, hello, reasoned.Whole, reasoned.Opening+reasoned.Rest) {
		f.Add(seed)
	}
	for _, provider := range routes {
		marked, _ := answerTo(f, only(provider), e, request(e, `"thinking":{}`), wiretest.ReasonedIn[nameOf(provider)].Whole)
		f.Add(string(nextTurn(e, "", marked)))
	}
	f.Fuzz(func(t *testing.T, input string) {
		replayed, _ := Replay(e, []byte(input))
		checkEvents(t, replayed)
		if whole, err := Assemble(e, []byte(input)); err == nil && !json.Valid(whole) {
			t.Fatalf("the stream was assembled to %s", whole)
		}
		_, invalid := Inspect(e, []byte(input))
		for _, other := range routes {
			if invalid == nil {
				checkRequest(t, e, other, input)
			}
			if other != e {
				checkAnswer(t, other, e, `"n":1`, input)
				checkAnswer(t, other, e, `"thinking":{},"tools":[{"type":"custom","name":"weather","custom":{"name":"weather"}}]`, input)
			}
		}
	})
}

func checkAnswer(t *testing.T, caller, provider Endpoint, fields, input string) {
	x := prepare(t, only(provider), caller, request(caller, fields), true)
	if answer, _, err := x.Answer([]byte(input)); err == nil && !json.Valid(answer) {
		t.Fatalf("the answer became %s", answer)
	}
	out, _, streamErr := push(&x, input)
	checkEvents(t, out)
	checkOrder(t, caller, out)
	whole, err := Assemble(caller, out)
	if (err == nil) != (streamErr == nil) || err == nil && !json.Valid(whole) {
		t.Fatalf("a stream that ended with %v became\n%s\nwhich assembles to %s, %v", streamErr, out, whole, err)
	}
}

func checkRequest(t *testing.T, caller, provider Endpoint, body string) {
	for _, again := range []bool{false, true} {
		target := only(provider)
		target.Model, target.NoReasoning, target.Unsigned = "target", again, again
		x, err := Prepare(target, caller, []byte(body), true)
		if carried := Carries(Target{Server: target.Server}, caller, []byte(body)); (carried == nil) != (err == nil) {
			t.Fatalf("Carries says %v, Prepare %v", carried, err)
		}
		if err != nil {
			if refusal, ok := errors.AsType[*RequestError](err); !ok || refusal.Code != CodeUntranslatable {
				t.Fatalf("refused with %#v", err)
			}
			return
		}
		if !json.Valid(x.Body) || x.Endpoint != provider || gjson.GetBytes(x.Body, "model").Str != "target" || !gjson.GetBytes(x.Body, "stream").Bool() {
			t.Fatalf("the request became %s at %s", x.Body, x.Endpoint)
		}
	}
}

func checkOrder(t *testing.T, e Endpoint, events []byte) {
	switch e {
	case Messages:
		checkBlocksFollowEachOther(t, events)
	case Responses:
		checkItemsFollowEachOther(t, events)
	}
}

// checkItemsFollowEachOther checks what the strictest of OpenAI's SDKs, that for Node, checks.
func checkItemsFollowEachOther(t *testing.T, events []byte) {
	var open gjson.Result
	var sequence, index int64
	var hasPart bool
	_ = sse.Each(events, func(e sse.Event) error {
		event := gjson.ParseBytes(bytes.Clone(e.Data))
		ok := event.Get("sequence_number").Int() == sequence
		sequence++
		switch item := event.Get("item"); {
		case event.Get("response").Exists():
			ok = ok && !open.Exists() && int64(len(event.Get("response.output").Array())) == index
		case e.Name == "response.output_item.added":
			ok, open, hasPart = ok && !open.Exists() && event.Get("output_index").Int() == index, item, item.Get("call_id").Exists()
		case e.Name == "response.output_item.done":
			ok = ok && event.Get("output_index").Int() == index && item.Get("[id,call_id,type]").Raw == open.Get("[id,call_id,type]").Raw
			open, index = gjson.Result{}, index+1
		default:
			hasPart = hasPart || strings.HasSuffix(e.Name, "_part.added")
			ok = ok && hasPart && event.Get("output_index").Int() == index && event.Get("item_id").Str == open.Get("id").Str
		}
		if !ok {
			t.Fatalf("%s is out of order in\n%s", e.Data, events)
		}
		return nil
	})
}

func checkEvents(t *testing.T, events []byte) {
	for _, event := range SplitEvents(events) {
		_, data, _ := strings.Cut(string(event), "data: ")
		if data != "[DONE]\n\n" && !json.Valid([]byte(data)) {
			t.Fatalf("wrote the event %q", event)
		}
	}
}

func checkBlocksFollowEachOther(t *testing.T, events []byte) {
	open, next := int64(-1), int64(0)
	_ = sse.Each(events, func(event sse.Event) error {
		index, ok := gjson.GetBytes(event.Data, "index").Int(), open < 0
		switch event.Name {
		case "content_block_start":
			ok, open, next = ok && index == next, index, next+1
		case "content_block_delta":
			ok = index == open
		case "content_block_stop":
			ok, open = index == open, -1
		}
		if !ok {
			t.Fatalf("%s is out of order in\n%s", event.Data, events)
		}
		return nil
	})
}
