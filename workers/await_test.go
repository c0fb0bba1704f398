package workers

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// onlySlot takes the one permit of a quota that has one slot.
func onlySlot(t *testing.T) (*gate, *permit) {
	ctx, bus, cfg := t.Context(), natstest.Bus(t), config.Default()
	cfg.Providers = map[string]config.Provider{"main": {Limits: config.Limits{Concurrency: 1}}}
	controls, err := bus.WatchControls(ctx, nil, nil)
	testbed.Check(t, "watch the controls", err)
	w := &Worker{Env: role.Env{Settings: config.NewLive(cfg), Bus: bus, Log: slog.New(slog.DiscardHandler)}, id: subjects.NewID("worker"), controls: controls, living: ctx}
	g := newGate(w, "main")
	p, _, err := g.take(ctx, quota.Cost{quota.Requests: 1}, 0, 0)
	testbed.Check(t, "take a permit", err)
	return g, p
}

func TestAPermitWhoseSlotLapsedStartsOnlyIfNoOneTookIt(t *testing.T) {
	g, p := onlySlot(t)
	ctx, w, bus := t.Context(), g.w, g.w.Bus
	startsAfterAStall := func(theirs int) bool {
		w.clock.offset.Add(int64(2 * w.Settings.Current().Jobs.Lease))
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

func TestACallThatWasHeldUpStartsOnlyIfItsJobHasNotEnded(t *testing.T) {
	g, p := onlySlot(t)
	job := &subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme"}}
	c := &call{dispatcher: &dispatcher{w: g.w, gate: g}, id: "call", job: job, permit: p, delivery: &subjects.Delivery{}}
	c.ctx, c.abort = context.WithCancelCause(t.Context())
	if c.courier = (&keptCourier{call: c}); !c.claim() {
		t.Fatal("the job was not claimed")
	}
	afterAStall := func() (bool, error) {
		c.checkedAt = c.checkedAt.Add(-checkLife)
		return c.awaitStart()
	}
	if cleared, err := afterAStall(); !cleared || err != nil {
		t.Errorf("the job was still open, and its call did not start: %v", err)
	}
	_, err := g.w.Bus.StoreOutcome(t.Context(), &subjects.Outcome{Label: job.Label, Ending: subjects.Ending{Status: api.Succeeded}})
	testbed.Check(t, "end the job", err)
	if cleared, _ := afterAStall(); cleared || !errors.Is(context.Cause(c.ctx), errUnwanted) {
		t.Error("the job had ended, and its call was not stopped")
	}
}

func TestAJobThatComesBackObeysACooldownThatItsWorkerHasNotHeardOf(t *testing.T) {
	for kind, c := range map[string]*call{
		"delivered again":        {job: &subjects.Job{}, delivery: &subjects.Delivery{Again: true}},
		"queued after its offer": {job: &subjects.Job{Edge: "edge"}, delivery: &subjects.Delivery{}},
	} {
		g, p := onlySlot(t)
		c.dispatcher, c.permit, c.ctx, c.checkedAt = &dispatcher{w: g.w, gate: g}, p, t.Context(), time.Now().Add(time.Hour)
		state, err := g.w.Bus.Quota(c.ctx, "main")
		testbed.Check(t, "read the quota", err)
		state.CooldownUntil = g.w.clock.now().Add(time.Hour)
		testbed.Check(t, "cool it down", g.w.Bus.SwapQuota(c.ctx, "main", &state, 0))
		if cleared, err := c.awaitStart(); cleared || err != nil {
			t.Errorf("%s: cleared to start is %v, with error %v", kind, cleared, err)
		}
	}
}
