package provider

import (
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"
	"time"
	"weak"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
)

func TestALongCallLetsGoOfItsBody(t *testing.T) {
	for name, stream := range map[string]bool{"whole": false, "stream": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var original weak.Pointer[byte]
			dropped, freed := make(chan struct{}), make(chan bool, 1)
			client := setup{}.serve(t, func(w http.ResponseWriter, r *http.Request) {
				_, _ = io.Copy(io.Discard, r.Body)
				if stream {
					send(w, wiretest.ChatText)
				}
				select {
				case <-dropped:
				case <-time.After(10 * resendTime):
				}
				runtime.GC()
				freed <- original.Value() == nil
			})
			largeCall := func() Call {
				call := chatCall(stream)
				call.Body = []byte(`{"model":"real","messages":[{"role":"user","content":"` + strings.Repeat("a", 100_000) + `"}]}`)
				original, call.OnBodyDropped = weak.Make(&call.Body[0]), func() { close(dropped) }
				return call
			}
			client.Do(t.Context(), largeCall(), &recorder{})
			if !<-freed {
				t.Error("the body was still in memory")
			}
		})
	}
}

func TestALateRefusalOfUnsignedCallsStillGetsASecondTry(t *testing.T) {
	t.Parallel()
	dropped := make(chan struct{})
	client := setup{}.serve(t, func(w http.ResponseWriter, r *http.Request) {
		if body, _ := io.ReadAll(r.Body); strings.Contains(string(body), "thought_signature") {
			reply(http.StatusOK, wiretest.ChatAnswer)(w, r)
			return
		}
		select {
		case <-dropped:
		case <-time.After(resendTime * 3 / 2):
		}
		reply(http.StatusBadRequest, `[{"error":{"message":"Function call is missing a thought_signature."}}]`)(w, r)
	})
	call := chatCall(false)
	call.Body = []byte(`{"model":"real","messages":[{"role":"assistant","tool_calls":[{"id":"a","function":{"name":"f"}}]}]}`)
	call.OnBodyDropped = func() { close(dropped) }
	wantVerdict(t, client.Do(t.Context(), call, nil), Answered, "")
}

func TestTimeoutsCallEndsAWaitForMemory(t *testing.T) {
	client := setup{timeouts: config.Timeouts{Call: 10 * short}}.serve(t, reply(http.StatusOK, "{}"))
	call := chatCall(false)
	call.Reserve = func(ctx context.Context, _ int64) error {
		<-ctx.Done()
		return ctx.Err()
	}
	got := client.Do(t.Context(), call, nil)
	wantVerdict(t, got, Faulted, CodeTimeout)
	if got.Scope != RequestScope {
		t.Errorf("the wait counts against the %v", got.Scope)
	}
}

func TestABodyThatWasDroppedMayHaveHadAnyWords(t *testing.T) {
	call := Call{sent: &sentBody{original: []byte(`{"input":"hello"}`), onDropped: func() {}}}
	if call.contains("Invalid API key") {
		t.Error("the words were found in a body that lacks them")
	}
	call.sent.drop()
	if !call.contains("Invalid API key") {
		t.Error("an error that quotes the dropped body would count as the provider's own words")
	}
}
