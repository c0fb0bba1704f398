package workers

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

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
		lapsed := inForce.Concurrency > 0 && !g.state.Slots[g.w.id].Until.After(now)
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
	if inForce.Concurrency == 0 {
		return false
	}
	if share := g.state.Shares[p.share]; share != nil {
		part := quota.Share(inForce, g.w.Config.Priorities[g.w.rank(p.share)].MaxShare)
		if g.openShares[p.share]+quota.HeldByOthers(share, g.w.id, now) > part.Concurrency {
			return true
		}
	}
	return g.open+quota.HeldByOthers(&g.state.Meter, g.w.id, now) > inForce.Concurrency
}

func (g *gate) renew(ctx context.Context, p *permit) error {
	if fresh := g.takeAtHand(p.cost, 0); fresh != nil {
		p.start = fresh.start
		g.freeSlot("")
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
