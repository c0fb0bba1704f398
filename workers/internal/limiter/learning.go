package limiter

import (
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// maxCooldown bounds the wait that a provider can ask for. The next call finds out whether it must go on.
const maxCooldown = 24 * time.Hour

func sizeOf(job *subjects.Job) quota.Size {
	return quota.Size{Input: job.InputTokens, MaxOutput: job.MaxOutputTokens, NoOutput: job.Endpoint == string(wire.Embeddings)}
}

// Estimate returns what to reserve for a job, and its weight in the schedule. Unless the job is unusual, it then
// counts towards MeanCost.
func (l *Limiter) Estimate(job *subjects.Job) (cost quota.Cost, weight float64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, _ := l.view()
	size, stated, silence := sizeOf(job), l.sources(&l.state).Stated(), time.Duration(0)
	if !l.silentSince.IsZero() {
		silence = now.Sub(l.silentSince)
	}
	cost = l.estimator.Cost(size, stated, silence)
	if !l.estimator.Unusual(size, stated) {
		l.estimator.Saw(cost)
	}
	l.tenants.add(job.Tenant, now)
	return cost, quota.Weight(stated, cost)
}

// MeanCost is what to reserve for a job that is not known yet.
func (l *Limiter) MeanCost() quota.Cost {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.estimator.Mean()
}

// Learn takes in the limits that a reply's headers state. If an answered call states none, the provider has
// none to state. An error proves nothing, since it may have come from a proxy in front.
func (l *Limiter) Learn(reply wire.RateLimits, answered bool) {
	isNews := func(state *subjects.Quota) bool {
		learned := quota.Learned(state.Learned, reply)
		return learned != state.Learned || answered && !state.Heard && limits.None(l.sources(state).Stated())
	}
	l.mu.Lock()
	now, inForce := l.view()
	wanted := isNews(&l.state) || quota.Shortfall(&l.state.Meter, inForce, reply, now) != (quota.Cost{})
	l.mu.Unlock()
	if !wanted {
		return
	}
	l.update("learn a quota's limits", func(d *draft) bool {
		changed := isNews(&d.Quota)
		d.Heard, d.Learned = true, quota.Learned(d.Learned, reply)
		d.limits = l.sources(&d.Quota).InForce(d.now)
		shortfall := quota.Shortfall(&d.Meter, d.limits, reply, d.now)
		quota.Correct(&d.Meter, d.limits, shortfall, d.now)
		return changed || shortfall != (quota.Cost{})
	})
}

// LearnCounting takes in what the headers of a job's answer show of how the provider counts tokens.
func (l *Limiter) LearnCounting(job *subjects.Job, reply wire.RateLimits) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.estimator.Counting.Answered(sizeOf(job), reply)
}

// Throttle starts a cool-down after a 429 to a call made at calledAt, and returns its length. asked is the
// provider's Retry-After, or zero.
func (l *Limiter) Throttle(asked time.Duration, calledAt time.Time) time.Duration {
	workers := float64(1 + len(l.node.Peers()))
	wait := min(asked, maxCooldown)
	l.update("cool a quota down", func(d *draft) bool {
		l.estimator.Counting.Throttled()
		if asked <= 0 {
			ceiling := l.node.Config().Retry.Backoff(quota.Streak(&d.Quota, d.now) + 1)
			wait = ceiling/2 + rand.N(ceiling/2+1)
		}
		if calledAt.Before(d.CooldownUntil) && (asked <= 0 || !d.now.Add(wait).After(d.CooldownUntil)) {
			return false // another call of the same burst has started this cool-down already
		}
		quota.Throttle(l.sources(&d.Quota), wait, workers*l.consumed.recentRPM(time.Now()), calledAt, d.now)
		return true
	})
	return wait
}
