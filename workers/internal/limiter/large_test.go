package limiter

import (
	"errors"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

var (
	smallCost = quota.Cost{quota.Requests: 1, quota.Tokens: 10}
	giantJob  = &subjects.Job{Label: subjects.Label{Tenant: "greedy"}, MaxOutputTokens: 1e9}
	rejection = &provider.Result{Kind: provider.Rejected, Code: provider.CodeRejected, Status: 400}
)

// tokenLimiter has a limit of a thousand tokens a second.
func tokenLimiter(t *testing.T) *Limiter {
	env := roletest.WithProvider(t, config.Limits{TPM: 60_000})
	l := newWorker(t, env, "main", env.Bus)
	l.estimator.Counting.Configured = config.CountReserved
	return l
}

func mustAcquire(t *testing.T, l *Limiter, cost quota.Cost) *Permit {
	t.Helper()
	p, wait, err := l.Acquire(t.Context(), Request{Cost: cost, Within: 2 * time.Second})
	if p == nil {
		t.Fatalf("no permit for %v: %v", wait, err)
	}
	return p
}

func beginGiant(t *testing.T, l *Limiter) *Permit {
	cost, _ := l.Estimate(giantJob)
	p := mustAcquire(t, l, cost)
	p.Begin(giantJob)
	return p
}

func TestNoPermitTakesAPlaceBehindADebt(t *testing.T) {
	l := tokenLimiter(t)
	resized, stalled := mustAcquire(t, l, smallCost), mustAcquire(t, l, smallCost)
	giant := beginGiant(t, l)
	if err := resized.Resize(t.Context(), giant.Cost()); !errors.Is(err, ErrInDebt) || resized.Reusable() {
		t.Errorf("a second giant call starts in %v, with error %v", resized.StartsIn(), err)
	}
	testbed.Check(t, "renew a permit", stalled.renew(t.Context()))
	if stalled.AllowsCall() {
		t.Errorf("a stalled call starts in %v", stalled.StartsIn())
	}
	time.Sleep(giant.StartsIn())
	giant.Refund(rejection)
	mustAcquire(t, l, smallCost)
}

func TestALargeCallThatStalledDoesNotWaitBehindItself(t *testing.T) {
	giant := beginGiant(t, tokenLimiter(t))
	testbed.Check(t, "renew its permit", giant.renew(t.Context()))
	if !giant.AllowsCall() || giant.StartsIn() > time.Second {
		t.Errorf("it is allowed: %t, and starts in %v", giant.AllowsCall(), giant.StartsIn())
	}
}

func TestAShareOwesAMinuteAtMostAndIsRefundedToo(t *testing.T) {
	l, tenth := tokenLimiter(t), config.Priority{Name: "low", MaxShare: 0.1}
	giant := beginGiant(t, l)
	_, err := giant.Assign(t.Context(), tenth)
	testbed.Check(t, "assign it", err)
	if wait := l.ShareWait(tenth, smallCost); wait < 30*time.Second || wait > time.Minute {
		t.Errorf("the share's next call waits %v", wait)
	}
	giant.Refund(rejection)
	if wait := l.ShareWait(tenth, smallCost); wait > 0 {
		t.Errorf("after the refusal it waits %v", wait)
	}
}

func TestOnlyAGreedyTenantsLargeCallsRestAndOnlyBesideAnother(t *testing.T) {
	l, quiet := tokenLimiter(t), &subjects.Job{Label: subjects.Label{Tenant: "quiet"}, MaxOutputTokens: 10}
	giant := beginGiant(t, l)
	if rest := l.RestLeft(giantJob, giant.Cost()); rest != 0 {
		t.Errorf("a lone tenant rests for %v", rest)
	}
	l.Estimate(quiet)
	if rest := l.RestLeft(giantJob, giant.Cost()); rest < 90*time.Second {
		t.Errorf("beside another it rests for %v", rest)
	}
	if small, others := l.RestLeft(giantJob, smallCost), l.RestLeft(quiet, giant.Cost()); small+others != 0 {
		t.Errorf("its small call waits %v, and the other's large one %v", small, others)
	}
	if mean := l.MeanCost()[quota.Tokens]; mean > 100 {
		t.Errorf("a permit for an unknown job takes %v tokens", mean)
	}
	giant.Return()
	if rest := l.RestLeft(giantJob, giant.Cost()); rest != 0 {
		t.Errorf("after a call that was never made it rests for %v", rest)
	}
}

func TestALong429ClosesTheQuotaUnlessTheCallWasUnusuallyLarge(t *testing.T) {
	l := tokenLimiter(t)
	usual, large := &subjects.Job{MaxOutputTokens: 1000}, &subjects.Job{MaxOutputTokens: 40_000}
	mustAcquire(t, l, smallCost).Finish(usual, wire.Usage{Input: 10, Output: 10, Reported: true})
	if l.IsOwnFault(usual, time.Hour) || l.IsOwnFault(large, time.Second) || !l.IsOwnFault(large, time.Hour) {
		t.Error("only the large call's long wait should be its own")
	}
}
