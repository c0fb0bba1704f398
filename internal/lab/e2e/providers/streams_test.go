package providers

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

// streamers are the ways to read a streamed answer.
var streamers = map[string]func(c *testbed.Client) *testbed.Stream{
	"held": func(c *testbed.Client) *testbed.Stream { return c.StreamChat("hello") },
	"idempotent": func(c *testbed.Client) *testbed.Stream {
		return c.With(api.HeaderIdempotencyKey, "k").StreamChat("hello")
	},
	"kept": func(c *testbed.Client) *testbed.Stream {
		return c.Stream(http.MethodGet, "/v1/jobs/"+c.Submit("hello", `"stream":true`).ID+"/stream", nil)
	},
}

func everyStream(t *testing.T, test func(*testing.T, rig, *testbed.Stream)) {
	t.Parallel()
	for name, open := range streamers {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			r := start(t)
			test(t, r, open(r.Client))
		})
	}
}

// wantOnlyAnError checks the rest of a stream that was cut.
func wantOnlyAnError(t *testing.T, rest []testbed.Event) {
	t.Helper()
	if len(rest) != 1 || rest[0].Get("error.code").Str != api.StreamInterrupted.Name {
		t.Errorf("the stream goes on with %+v, want one error event", rest)
	}
}

func TestResetAfterTextEndsInAnErrorEvent(t *testing.T) {
	everyStream(t, func(t *testing.T, r rig, stream *testbed.Stream) {
		call := r.main.Next()
		call.Token("Once")
		want(t, "text", stream.NextText(), "Once")
		call.Reset()
		wantOnlyAnError(t, stream.Rest())
		want(t, "ledger", r.booked(1, "status"), "map[failed:1]")
		want(t, "calls", len(r.main.Seen())+len(r.backup.Seen()), 1)
	})
}

func TestStreamThatStopsShortIsAnErrorInBothAPIs(t *testing.T) {
	t.Parallel()
	r := start(t)
	for model, provider := range map[string]*testbed.Provider{"gpt": r.main, "claude": r.backup} {
		for _, path := range []string{testbed.ChatPath, messagesPath} {
			stream := r.Stream(http.MethodPost, path, messagesBody(model, "hello", true))
			call := provider.Next()
			call.Token("Once")
			want(t, "text", stream.NextText(), "Once")
			call.Close()
			wantOnlyAnError(t, stream.Rest())
		}
	}
}

func TestErrorBeforeTextIsRetriedUnseen(t *testing.T) {
	everyStream(t, func(t *testing.T, r rig, stream *testbed.Stream) {
		r.main.Next().Raw(wiretest.Data(overloaded))
		r.backup.Next().Raw(wiretest.MessagesStart + wiretest.Named(`{"type":"error","error":{"type":"api_error","message":"Oops"}}`))
		r.backup.Next().Reply("Once", " only")
		events, roles := stream.Rest(), 0
		for _, event := range events {
			want(t, "an error in "+event.Data, event.Get("error").Exists(), false)
			if event.Get("choices.0.delta.role").Exists() {
				roles++
			}
		}
		want(t, "openings", roles, 1)
		want(t, "text", testbed.Text(events), "Once only")
		want(t, "last event", events[len(events)-1].Data, "[DONE]")
	})
}

func TestQuietStreamGetsCommentsAndGoesOn(t *testing.T) {
	r := start(t)
	started := r.Model("gpt").StreamChat("pauses in the middle")
	pausing := r.main.Next()
	pausing.Token("Once")
	want(t, "text", started.NextText(), "Once")
	unstarted, failing := r.Model("claude").StreamChat("thinks first"), r.Model("gpt").StreamChat("waits in the queue")
	thinking, quietSince := r.backup.Next(), time.Now()
	t.Parallel() // only now, so that the minute passes while the other tests run

	for _, stream := range []*testbed.Stream{started, unstarted, failing} {
		for comments := 0; comments < 3 || time.Since(quietSince) < time.Minute; comments++ {
			if event, err := stream.Read(); err != nil || !event.IsComment {
				t.Fatalf("got %+v and %v, want a comment", event, err)
			}
		}
		want(t, "has a job id", stream.Head().Header.Get(api.HeaderJobID) != "", true)
	}
	pausing.Reply(" more")
	want(t, "the rest", testbed.Text(started.Rest()), " more")
	thinking.Reply("At last")
	want(t, "the late answer", testbed.Text(unstarted.Rest()), "At last")
	r.main.Next().Status(http.StatusBadRequest, nil, badRequest)
	if rest := failing.Rest(); len(rest) != 1 || rest[0].Get("error.message").Str != "No such tool" {
		t.Errorf("an error after the headers arrives as %+v", rest)
	}
}

func TestSilenceAfterTextEndsTheStream(t *testing.T) {
	t.Parallel()
	r := start(t, "timeouts: {silence: 1s}")
	stream := r.StreamChat("hello")
	call := r.main.Next()
	call.Token("Once")
	want(t, "text", stream.NextText(), "Once")
	wantOnlyAnError(t, stream.Rest())
	testbed.Receive(t, "the silent call to be closed", call.Done)
}

func TestEndlessStreamIsCutOff(t *testing.T) {
	t.Parallel()
	r := start(t, "jobs: {max_body: 64KiB}")
	r.main.Handle(func(c *testbed.Call) {
		for !isClosed(c.Done) {
			c.Raw(textEvent(strings.Repeat("x", 4096)))
		}
	})
	events := r.StreamChat("hello").Rest()
	want(t, "code", events[len(events)-1].Get("error.code").Str, "answer_too_large")
	testbed.Receive(t, "the endless call to be closed", r.main.Seen()[0].Done)
	want(t, "calls", len(r.main.Seen())+len(r.backup.Seen()), 1)
}

func textEvent(text string) string {
	return wiretest.Data(wiretest.Chunk(`{"content":"`+text+`"}`, ""))
}

func isClosed(done <-chan struct{}) bool {
	select {
	case <-done:
		return true
	default:
		return false
	}
}
