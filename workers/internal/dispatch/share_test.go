package dispatch

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

func TestAPermitThatIsTooLargeForAShareIsReturnedAndNotTriedInALoop(t *testing.T) {
	d := idleDispatcher(t)
	cfg, half := *d.node.Config(), config.Priority{Name: "normal", Weight: 1, MaxShare: 0.5}
	// The quota's bucket holds 750 tokens and the share's 375, and neither refills during the test.
	cfg.Providers = map[string]config.Provider{"main": {API: "openai", BaseURL: "http://127.0.0.1:1", Limits: config.Limits{TPM: 0.6, Burst: 100_000 * time.Second}}}
	cfg.Priorities = []config.Priority{half}
	testbed.Check(t, "reload", d.node.Settings.Swap(&cfg))
	d.group.reconfigure()
	acquire := func(tokens float64) *limiter.Permit {
		permit, _ := d.acquire(limiter.Request{Cost: quota.Cost{quota.Requests: 1, quota.Tokens: tokens}})
		return permit
	}
	_, err := acquire(200).Assign(t.Context(), half)
	testbed.Check(t, "fill half of the share", err)

	// A job of mean cost would fit what is left.
	d.backlog.add(laneOf("main", "normal", "a"))
	served := make(chan struct{})
	go func() {
		d.serve(acquire(300))
		close(served)
	}()
	testbed.Receive(t, "the dispatcher to give up", served)
	if open := d.limiter.Use().Running; open != 1 {
		t.Errorf("%d permits are open, want the first alone", open)
	}
}
