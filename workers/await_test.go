package workers

import (
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/internal/testbed"
	"github.com/sluice-llm/sluice/internal/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

func TestAPermitWhoseSlotLapsedStartsOnlyIfNoOneTookIt(t *testing.T) {
	ctx, bus, cfg := t.Context(), natstest.Bus(t), config.Default()
	cfg.Providers = map[string]config.Provider{"main": {Limits: config.Limits{Concurrency: 1}}}
	controls, err := bus.WatchControls(ctx, nil, nil)
	testbed.Check(t, "watch the controls", err)
	w := &Worker{Env: role.Env{Config: cfg, Bus: bus, Log: slog.New(slog.DiscardHandler)}, id: "mine", controls: controls, living: ctx}
	g := newGate(w, "main")
	p, _, err := g.take(ctx, quota.Cost{quota.Requests: 1}, 0, 0)
	testbed.Check(t, "take a permit", err)

	startsAfterAStall := func(theirs int) bool {
		w.clock.offset.Add(int64(2 * cfg.Jobs.Lease))
		state, err := bus.Quota(ctx, "main")
		testbed.Check(t, "read the quota", err)
		state.Slots = map[string]subjects.Slots{"theirs": {Count: theirs, Until: w.clock.now().Add(time.Minute)}}
		testbed.Check(t, "write the quota", bus.SwapQuota(ctx, "main", &state, 0))
		cleared, err := g.await(ctx, p)
		testbed.Check(t, "await", err)
		return cleared
	}
	if !startsAfterAStall(0) {
		t.Error("the slot was free, and the call did not start")
	}
	if startsAfterAStall(1) {
		t.Error("the call started in a slot that another worker has")
	}
}
