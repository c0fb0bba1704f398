package wire

import (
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
	x, err := Prepare(Target{API: api}, e, []byte(request), true)
	if err != nil {
		t.Fatal(err)
	}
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

func FuzzChatCallerAnthropicProvider(f *testing.F) {
	for _, seed := range []string{hello, wiretest.ChatRequest, wiretest.MessagesAnswer, wiretest.MessagesStream, wiretest.ResponsesAnswer, brokenPing} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) { checkTranslation(t, Anthropic, Chat, Messages, input) })
}

func FuzzMessagesCallerOpenAIProvider(f *testing.F) {
	for _, seed := range []string{hello, wiretest.MessagesRequest, wiretest.ChatAnswer, wiretest.ChatStream, interleavedCalls} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, input string) { checkTranslation(t, OpenAI, Messages, Chat, input) })
}

func checkTranslation(t *testing.T, api API, caller, provider Endpoint, input string) {
	if _, err := Inspect(caller, []byte(input)); err == nil {
		checkRequest(t, api, caller, provider, input)
		checkRequest(t, api, provider, provider, input)
	}

	x, _ := Prepare(Target{API: api}, caller, []byte(hello), false)
	if answer, _, err := x.Answer([]byte(input)); err == nil && !json.Valid(answer) {
		t.Fatalf("the answer became %s", answer)
	}
	for _, e := range []Endpoint{provider, Responses} {
		replayed, _ := Replay(e, []byte(input))
		checkEvents(t, replayed)
	}

	if whole, err := Assemble(provider, []byte(input)); err == nil && !json.Valid(whole) {
		t.Fatalf("the stream was assembled to %s", whole)
	}
	out, _, streamErr := relay(t, api, caller, hello, input)
	checkEvents(t, out)
	whole, err := Assemble(caller, out)
	if (err == nil) != (streamErr == nil) || err == nil && !json.Valid(whole) {
		t.Fatalf("a stream that ended with %v became\n%s\nwhich assembles to %s, %v", streamErr, out, whole, err)
	}
	if caller == Messages {
		checkBlocksFollowEachOther(t, out)
	}
}

func checkRequest(t *testing.T, api API, caller, provider Endpoint, body string) {
	x, err := Prepare(Target{API: api, Model: "target"}, caller, []byte(body), true)
	if carried := Carries(api, caller, []byte(body)); (carried == nil) != (err == nil) {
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
