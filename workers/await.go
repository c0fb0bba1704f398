package workers

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// checkLife is how long a check holds. After a longer stall, as in an election, a worker that was
// taken for dead may have ended the job.
const checkLife = 500 * time.Millisecond

// awaitStart returns true once the call has both a fresh permit and a fresh check. Where NATS is so
// slow that each outlasts the other, it makes do after a few rounds.
func (c *call) awaitStart() (bool, error) {
	// A job that another worker gave up after a 429 can arrive before the news of its cool-down.
	if c.delivery != nil && (c.delivery.Again || c.job.Held()) {
		if err := c.gate.catchUp(c.ctx); err != nil {
			return false, err
		}
	}
	for rounds := 3; ; rounds-- {
		cleared, err := c.gate.await(c.ctx, c.permit)
		if !cleared || rounds == 0 || time.Since(c.checkedAt) < checkLife {
			return cleared, err
		}
		if err := c.courier.beat(); err != nil {
			if errors.Is(err, errUnwanted) {
				c.abort(err)
			}
			return false, err
		}
		c.checkedAt = time.Now()
	}
}

// permitLife is how late a call may start. After a longer stall its permit is taken anew,
// or all the calls that were held up would reach the provider at once.
const permitLife = 200 * time.Millisecond

// await returns true once the permit's call may start, and false if a cool-down has begun or its
// slot is lost.
func (g *gate) await(ctx context.Context, p *permit) (bool, error) {
	for {
		g.mu.Lock()
		now, inForce := g.view()
		cooling := g.state.CooldownUntil.After(now)
		lapsed := g.slotsLapsed(inForce, now)
		p.void = g.overbooked(p, inForce, now)
		g.mu.Unlock()
		switch wait := p.start.Sub(now); {
		case cooling || p.void:
			return false, nil
		case wait > 0:
			if !async.Sleep(ctx, wait) {
				return false, context.Cause(ctx)
			}
		case lapsed || -wait > permitLife && limits.HasRate(inForce):
			if err := g.renew(ctx, p); err != nil {
				return false, err
			}
		default:
			return true, nil
		}
	}
}

// overbooked reports whether more slots are in use than there are, as when this worker's lapsed during
// a stall and others took them. g.mu must be held.
func (g *gate) overbooked(p *permit, inForce api.Limits, now time.Time) bool {
	if share := g.state.Shares[p.share]; share != nil {
		part := quota.Share(inForce, g.w.Settings.Current().Priorities[g.w.rank(p.share)].MaxShare)
		if g.freeSlots(share, part, g.openShares[p.share], now) < 0 {
			return true
		}
	}
	return g.freeSlots(&g.state.Meter, inForce, g.open, now) < 0
}

func (g *gate) renew(ctx context.Context, p *permit) error {
	if fresh := g.takeAtHand(p.cost, 0); fresh != nil {
		p.start = fresh.start
		g.releaseSlot("")
		return nil
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	_, err := g.change(ctx, func(d *draft) bool {
		d.limits.RPD = 0 // the request is counted already
		p.start = quota.Earliest(&d.Meter, d.limits, p.cost, d.now)
		quota.Take(&d.Meter, d.limits, p.cost, p.start)
		return true
	})
	return err
}
