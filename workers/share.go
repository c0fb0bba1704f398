package workers

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// A priority with a max_share has a meter of its own, with that part of the quota's limits.
// Its calls must pass both.

func capped(priority config.Priority) bool { return priority.MaxShare > 0 && priority.MaxShare < 1 }

// shareBlockage says how long the priority's share has no room, by the state as last seen.
func (g *gate) shareBlockage(priority config.Priority) blockage {
	if !capped(priority) {
		return 0
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	now, inForce := g.view()
	return g.blockageOf(g.state.Shares[priority.Name], priority, inForce, g.estimator.Mean(), now)
}

func (g *gate) blockageOf(share *subjects.Meter, priority config.Priority, whole api.Limits, cost quota.Cost, now time.Time) blockage {
	if share == nil {
		return 0
	}
	part := quota.Share(whole, priority.MaxShare)
	if g.freeSlots(share, part, g.openShares[priority.Name], now) <= 0 {
		return blockage(slotPatience)
	}
	return blockage(quota.Earliest(share, part, cost, now).Sub(now))
}

// takeShare counts a permit against the priority's share, and reports whether that had room.
func (g *gate) takeShare(ctx context.Context, p *permit, priority config.Priority) (bool, error) {
	if !capped(priority) {
		return true, nil
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	unlimited := false
	written, err := g.change(ctx, func(d *draft) bool {
		unlimited = limits.None(d.limits)
		if unlimited || g.blockageOf(d.Shares[priority.Name], priority, d.limits, p.cost, d.now) > 0 {
			return false
		}
		if d.Shares == nil {
			d.Shares = map[string]*subjects.Meter{}
		}
		if d.Shares[priority.Name] == nil {
			d.Shares[priority.Name] = new(subjects.Meter)
		}
		quota.Take(d.Shares[priority.Name], quota.Share(d.limits, priority.MaxShare), p.cost, d.now)
		d.shares[priority.Name]++
		return true
	})
	if written {
		g.mu.Lock()
		defer g.mu.Unlock()
		p.share = priority.Name
		g.openShares[p.share]++
	}
	return written || unlimited, err
}

// dropShare undoes takeShare, so that the permit can serve another priority.
func (g *gate) dropShare(p *permit) {
	if p.share == "" {
		return
	}
	g.writing.Lock()
	defer g.writing.Unlock()
	g.mu.Lock()
	g.openShares[p.share]--
	g.mu.Unlock()
	_, err := g.change(g.w.living, func(d *draft) bool {
		g.settleShare(d, p, quota.Cost{})
		return true
	})
	g.w.warn("return a share", err)
	p.share = ""
}

// settleShare changes what a permit took of its share. The priority's next call pays for any excess.
func (g *gate) settleShare(d *draft, p *permit, cost quota.Cost) {
	if share := d.Shares[p.share]; share != nil {
		part := quota.Share(d.limits, g.w.Settings.Current().Priorities[g.w.rank(p.share)].MaxShare)
		quota.Refund(share, part, p.cost.Less(cost), share.At)
		quota.Correct(share, part, cost.Less(p.cost), d.now)
	}
}
