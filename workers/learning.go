package workers

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// maxCooldown bounds what a provider can ask for. A call then finds out whether it still means it.
const maxCooldown = 24 * time.Hour

func sizeOf(job *subjects.Job) quota.Size {
	return quota.Size{Input: job.InputTokens, MaxOutput: job.MaxOutputTokens, NoOutput: job.Endpoint == string(wire.Embeddings)}
}

// estimate returns what to reserve for a job, and its weight in the schedule.
func (g *gate) estimate(job *subjects.Job) (cost quota.Cost, weight float64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	_, inForce := g.view()
	cost = g.estimator.Cost(sizeOf(job), inForce)
	g.estimator.Saw(cost)
	return cost, quota.Weight(g.sources(&g.state).Stated(), cost)
}

func (g *gate) meanCost() quota.Cost {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.estimator.Mean()
}

// learn takes in what a reply's headers say. Only a reply that got as far as the provider's limiter
// shows that it names no limit, so only such a one is proof.
func (g *gate) learn(reply wire.RateLimits, proof bool) {
	news := func(state *subjects.Quota) bool {
		learned := quota.Learned(state.Learned, reply)
		return learned != state.Learned || proof && !state.Heard && limits.None(g.sources(state).Stated())
	}
	g.mu.Lock()
	now, inForce := g.view()
	wanted := news(&g.state) || quota.Shortfall(&g.state.Meter, inForce, reply, now) != (quota.Cost{})
	g.mu.Unlock()
	if !wanted {
		return
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	_, err := g.change(g.w.living, func(d *draft) bool {
		changed := news(&d.Quota)
		d.Heard, d.Learned = true, quota.Learned(d.Learned, reply)
		d.limits = g.sources(&d.Quota).InForce(d.now)
		shortfall := quota.Shortfall(&d.Meter, d.limits, reply, d.now)
		quota.Correct(&d.Meter, d.limits, shortfall, d.now)
		return changed || shortfall != (quota.Cost{})
	})
	g.w.warn("learn a quota's limits", err)
}

// throttle cools the quota down after a 429 to a call made at that time, and returns for how long.
func (g *gate) throttle(asked time.Duration, calledAt time.Time) time.Duration {
	workers := float64(max(1, len(g.w.roster.Heartbeats())))
	g.writing.Lock()
	defer g.writing.Unlock()
	wait := min(asked, maxCooldown)
	_, err := g.change(g.w.living, func(d *draft) bool {
		if asked <= 0 {
			ceiling := backoff(g.w.Settings.Current().Retry, quota.Streak(&d.Quota, d.now)+1)
			wait = ceiling/2 + rand.N(ceiling/2+1)
		}
		if calledAt.Before(d.CooldownUntil) && (asked <= 0 || !d.now.Add(wait).After(d.CooldownUntil)) {
			return false // another call of the same wave has said it all
		}
		quota.Throttle(g.sources(&d.Quota), wait, workers*g.consumed.recentRPM(time.Now()), calledAt, d.now)
		return true
	})
	g.w.warn("cool a quota down", err)
	return wait
}

// liftCooldown ends the cool-down, if there is one.
func (g *gate) liftCooldown(ctx context.Context) error {
	g.writing.Lock()
	defer g.writing.Unlock()
	_, err := g.change(ctx, func(d *draft) bool {
		cooling := d.CooldownUntil.After(d.now)
		d.CooldownUntil = time.Time{}
		return cooling
	})
	return err
}

// backoff is the longest wait after that many failures.
func backoff(retry config.Retry, failures int) time.Duration {
	ceiling := retry.Base
	for ; failures > 1 && ceiling < retry.Cap; failures-- {
		ceiling *= 2
	}
	return min(ceiling, retry.Cap)
}

// closedFor says how long the quota will grant nothing: for a cool-down, or a daily limit that is used up.
func (g *gate) closedFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	now, inForce := g.view()
	closed := g.state.CooldownUntil.Sub(now)
	if used, relief := limits.Daily(&g.state.Meter, now); inForce.RPD > 0 && used >= inForce.RPD {
		closed = max(closed, relief.Sub(now))
	}
	return max(closed, 0)
}

func (g *gate) use() subjects.QuotaUse {
	g.mu.Lock()
	defer g.mu.Unlock()
	use := g.consumed.sum(time.Now(), len(g.consumed))
	use.Running = g.open
	return use
}

func (g *gate) coolingFor() time.Duration {
	g.mu.Lock()
	defer g.mu.Unlock()
	return max(0, g.state.CooldownUntil.Sub(g.w.clock.now()))
}
