package pools

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// rejectAsAsked answers with the error whose code is the prompt.
func rejectAsAsked(call *testbed.Call) {
	call.Status(http.StatusBadRequest, nil, `{"error":{"message":"No","code":"`+call.Prompt+`"}}`)
}

func TestOnlyARejectionThatFallbackOnNamesMovesAJobOn(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "concurrency: 4", threeMembers+`models:
  pooled: [{pool: fleet, fallback_on: [context_length]}, {provider: backup}]
  direct: [{provider: a, fallback_on: [content_filter]}, {provider: backup}]
  last: [{provider: a, fallback_on: [context_length, content_filter]}]`)
		handle(rejectAsAsked, r.a, r.b, r.c)
		handle(answer, r.backup)
		for model, movesOn := range map[string]string{"pooled": "context_length_exceeded", "direct": "content_filter", "last": ""} {
			for _, code := range []string{"context_length_exceeded", "content_filter", "invalid_value"} {
				end := ask(r.Model(model), code)()
				moved, rejected := end == ending{provider: "backup", attempts: 2}, end.code != "" && end.attempts == 1
				if code == movesOn && !moved || code != movesOn && !rejected {
					t.Errorf("%s after %s: got %+v", model, code, end)
				}
			}
		}
	})
}

func TestAStreamThatOpensWithARejectionFallsBack(t *testing.T) {
	r := start(t, "concurrency: 4", "models: {'*': [{provider: a, fallback_on: [context_length]}, {provider: backup}]}")
	handle(answer, r.backup)
	pending := r.BeginChat("hi", `"stream":true`)
	r.a.Next().Event("", `{"error":{"code":400,"message":"No","type":"exceed_context_size_error"}}`)
	if reply := pending.Reply().Want(http.StatusOK); reply.Header.Get(api.HeaderProvider) != "backup" || strings.Contains(reply.Text(), "error") {
		t.Errorf("got %v: %s", reply.Header, reply.Text())
	}
}

func TestMaxWaitExceededNamesTheLimitThatPassed(t *testing.T) {
	r := start(t, "concurrency: 1", "models: {'*': [{provider: a, max_wait: 300ms}]}")
	r.Pause(api.Pause{Provider: "a"})
	for header, limit := range map[string]string{"": "target's max_wait", "3600": "target's max_wait", "0.1": api.HeaderMaxWait} {
		client := r.With(api.HeaderMaxWait, header)
		id := client.Submit("kept").ID
		heldMessage := client.Chat("held").Want(http.StatusTooManyRequests).Get("error.message").Str
		client.Wait(id)
		if keptMessage := client.Job(id).Error.Message; !strings.HasSuffix(heldMessage, limit) || keptMessage != heldMessage {
			t.Errorf("with the header %q: got %q and %q", header, heldMessage, keptMessage)
		}
	}
}
