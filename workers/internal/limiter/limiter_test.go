package limiter

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// newWorker returns one more worker's Limiter of a quota.
func newWorker(t *testing.T, env role.Env, name string, store Store) *Limiter {
	node := cluster.NewNode(env)
	t.Cleanup(node.End)
	testbed.Check(t, "join", node.Join(nil, nil))
	return New(name, node, store, NewCapacity(env.Settings, func() {}), func() {})
}

func TestAPermitWhoseSlotLapsedStartsOnlyIfNoOneTookIt(t *testing.T) {
	env, ctx := roletest.WithProvider(t, config.Limits{Concurrency: 1}), t.Context()
	l := newWorker(t, env, "main", env.Bus)
	p, _, err := l.Acquire(ctx, Request{Cost: quota.Cost{quota.Requests: 1}})
	testbed.Check(t, "take a permit", err)
	startsAfterAStall := func(theirs int) bool {
		clock := &l.node.Clock
		clock.Adjust(clock.Now().Add(2*l.node.Lease()), time.Now())
		state, err := env.Bus.Quota(ctx, "main")
		testbed.Check(t, "read the quota", err)
		state.Slots = map[string]subjects.Slots{"theirs": {Count: theirs, Until: clock.Now().Add(time.Minute)}}
		testbed.Check(t, "write the quota", env.Bus.SwapQuota(ctx, "main", &state, 0))
		cleared, err := p.Await(ctx)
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

func TestAStalledPermitWaitsOnlyForThoseGrantedAfterIt(t *testing.T) {
	env, ctx := roletest.WithProvider(t, config.Limits{RPM: 1}), t.Context()
	l := newWorker(t, env, "main", env.Bus)
	acquire := func() *Permit {
		p, _, err := l.Acquire(ctx, Request{Cost: quota.Cost{quota.Requests: 1}, Within: time.Hour})
		testbed.Check(t, "take a permit", err)
		return p
	}
	stallAndRenew := func(p *Permit) {
		l.node.Clock.Adjust(l.node.Clock.Now().Add(10*permitLife), time.Now())
		testbed.Check(t, "renew a permit", p.renew(ctx))
	}
	first := acquire()
	stallAndRenew(first)
	if !first.Reusable() {
		t.Fatalf("the only permit starts in %v", first.StartsIn())
	}
	second := acquire()
	if gap := second.start.Sub(first.start); gap < time.Minute {
		t.Errorf("the next permit starts %v after the renewed one", gap)
	}
	stallAndRenew(first)
	if gap := first.start.Sub(second.start); first.AllowsCall() && gap < time.Minute {
		t.Errorf("a stalled permit starts %v after one that was granted since", gap)
	}
}

func TestAShareIsLookedAtAndTakenAtTheSameCost(t *testing.T) {
	env, ctx := roletest.WithProvider(t, config.Limits{TPM: 600, Burst: 100 * time.Second}), t.Context()
	l, half := newWorker(t, env, "main", env.Bus), config.Priority{Name: "low", MaxShare: 0.5}
	for _, c := range []struct {
		tokens float64
		fits   bool
	}{{200, true}, {300, false}, {100, true}} {
		p, _, err := l.Acquire(ctx, Request{Cost: quota.Cost{quota.Requests: 1, quota.Tokens: c.tokens}})
		testbed.Check(t, "take a permit", err)
		seemsToFit := l.ShareWait(half, p.Cost()) == 0
		assigned, err := p.Assign(ctx, half)
		testbed.Check(t, "assign it", err)
		if seemsToFit != c.fits || assigned != c.fits {
			t.Errorf("%v tokens seem to fit: %t, and were assigned: %t; want %t", c.tokens, seemsToFit, assigned, c.fits)
		}
		if !assigned {
			p.Return()
		}
	}
}
