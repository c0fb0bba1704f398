package provider

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/wiretest"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// OnHeaders and the sink wait for NATS, so a stall there says nothing about the provider.
func TestSluicesOwnWaitsAreNotTheProvidersTime(t *testing.T) {
	const limit = 10 * short
	for name, c := range map[string]struct {
		timeouts          config.Timeouts
		inHeaders, resume bool
		want              Kind
	}{
		"first_byte, OnHeaders":        {config.Timeouts{FirstByte: limit}, true, true, Answered},
		"call, OnHeaders":              {config.Timeouts{Call: limit}, true, true, Answered},
		"call, sink":                   {config.Timeouts{Call: limit}, false, true, Answered},
		"first_byte still applies":     {config.Timeouts{FirstByte: limit}, true, false, Faulted},
		"call still applies to a sink": {config.Timeouts{Call: limit}, false, false, Cut},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			stalled, over := false, make(chan struct{})
			stallOnce := func() {
				if !stalled {
					stalled = true
					time.Sleep(limit + short)
					if c.resume {
						close(over)
					}
				}
			}
			call, sink, first := chatCall(true), &recorder{onEvents: func() error { stallOnce(); return nil }}, wiretest.ChatText
			if c.inHeaders {
				call.OnHeaders, first = func(wire.RateLimits) { stallOnce() }, ""
			}
			client := setup{timeouts: c.timeouts}.serve(t, func(w http.ResponseWriter, r *http.Request) {
				reply(http.StatusOK, first)(w, r)
				send(w, "")
				select {
				case <-over:
					send(w, wiretest.ChatCalls+"data: [DONE]\n\n")
				case <-r.Context().Done():
				}
			})
			if got := client.Do(t.Context(), call, sink); got.Kind != c.want {
				t.Errorf("got %v (%s), want %v", got.Kind, got.Message, c.want)
			}
		})
	}
}
