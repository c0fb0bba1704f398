package testbed

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/simulator"
)

func scripted(t *testing.T) (*Provider, *Client) {
	provider := NewProvider(t)
	return provider, NewClient(t, provider.URL)
}

func TestReplyTakesTheFormOfEachRoute(t *testing.T) {
	provider, client := scripted(t)
	provider.Handle(func(call *Call) { call.Reply(call.Prompt, "!") })
	for path, input := range map[string]string{
		ChatPath: `"messages":[{"content":"hi"}]`, "/v1/messages": `"messages":[{"content":[{"text":"hi"}]}]`,
		"/v1/completions": `"prompt":"hi"`, "/v1/responses": `"input":"hi"`,
	} {
		whole := client.Post(path, "{"+input+"}").Text()
		streamed := Text(client.Stream(http.MethodPost, path, `{"stream":true,`+input+"}").Rest())
		if whole != "hi!" || streamed != "hi!" {
			t.Errorf("%s answers %q whole and %q streamed", path, whole, streamed)
		}
	}
	if seen := len(provider.Seen()); seen != 8 {
		t.Errorf("saw %d calls, want 8", seen)
	}
}

func TestCallsAreAnsweredOneByOne(t *testing.T) {
	provider, client := scripted(t)
	pending := client.Key("k").Model("m").BeginChat("first", `"max_tokens":7`)
	call := provider.Next()
	if call.Model != "m" || call.MaxTokens != 7 || call.Header.Get("Authorization") != "Bearer k" {
		t.Errorf("the call is %+v", call)
	}
	call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "2"}, `{"error":{"code":"slow_down"}}`)
	if reply := pending.Reply().Want(http.StatusTooManyRequests); reply.ErrorCode() != "slow_down" || reply.Header.Get("Retry-After") != "2" {
		t.Errorf("the reply is %+v", reply)
	}
	pending = client.BeginChat("second")
	provider.Next().Simulate()
	if text := pending.Reply().Text(); !strings.HasPrefix(text, simulator.Marker) || !strings.Contains(text, "second") {
		t.Errorf("the simulator said %q", text)
	}
}

func TestStreamArrivesEventByEventUntilAReset(t *testing.T) {
	provider, client := scripted(t)
	stream := client.StreamChat("hello")
	call := provider.Next()
	call.Token("one")
	if text := stream.NextText(); text != "one" {
		t.Errorf("got %q, want one", text)
	}
	call.Raw(": still here\n\nid: 4\r\nevent: note\r\ndata:a\r\ndata: b\r\n\r\n")
	if event, err := stream.Read(); !event.IsComment {
		t.Errorf("got %+v and %v, want a comment", event, err)
	}
	if event := stream.Next(); event != (Event{ID: "4", Name: "note", Data: "a\nb"}) {
		t.Errorf("got %+v", event)
	}
	call.Reset()
	if _, err := stream.Read(); err == nil || !strings.Contains(err.Error(), "reset") {
		t.Errorf("after a reset the stream gives %v", err)
	}
}

func TestHangingUpEndsTheCall(t *testing.T) {
	provider, client := scripted(t)
	pending := client.BeginChat("hello")
	call := provider.Next()
	pending.HangUp()
	Receive(t, "the call to end", call.Done)
	call.Reply("too late")
	if pending.Err() == nil {
		t.Error("a caller who hung up got a reply")
	}
}

func TestMetricsAreSummedByLabel(t *testing.T) {
	provider, client := scripted(t)
	provider.Handle(func(call *Call) {
		call.Status(http.StatusOK, nil, "# TYPE jobs counter\njobs{a=\"x y\",b=\"1\"} 2\njobs{a=\"z\",ab=\"1\"} 3\njobs_max 1e3\n")
	})
	if metrics := client.Metrics(); metrics.Sum("jobs") != 5 || metrics.Sum("jobs", `b="1"`) != 2 || metrics["jobs_max"] != 1000 {
		t.Errorf("the metrics are %v", metrics)
	}
}
