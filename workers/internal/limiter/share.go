package limiter

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// A priority with a max_share has a meter of its own, with that part of the quota's limits. Its calls must
// pass both meters.

// Capped reports whether a priority has a max_share.
func Capped(priority config.Priority) bool { return priority.MaxShare > 0 && priority.MaxShare < 1 }

// ShareWait says how long it is until the priority's share has room for that cost, by the state as last seen.
func (l *Limiter) ShareWait(priority config.Priority, cost quota.Cost) time.Duration {
	if !Capped(priority) {
		return 0
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	return l.shareWait(l.state.Shares[priority.Name], priority, inForce, cost, now)
}

func (l *Limiter) shareWait(share *subjects.Meter, priority config.Priority, whole api.Limits, cost quota.Cost, now time.Time) time.Duration {
	if share == nil {
		return 0
	}
	part := limits.Share(whole, priority.MaxShare)
	if l.freeSlots(share, part, l.openShares[priority.Name], now) <= 0 {
		return SlotPatience
	}
	relieved := *share
	limits.CutDebt(&relieved, part)
	return quota.Earliest(&relieved, part, cost, now).Sub(now)
}

// Assign counts the permit against a priority's share, and reports whether the share had room.
func (p *Permit) Assign(ctx context.Context, priority config.Priority) (bool, error) {
	if !Capped(priority) || !p.hasSlot {
		return true, nil
	}
	l := p.limiter
	l.writing.Lock()
	defer l.writing.Unlock()
	unlimited := false
	written, err := l.change(ctx, func(d *draft) bool {
		unlimited = limits.None(d.limits)
		if unlimited || l.shareWait(d.Shares[priority.Name], priority, d.limits, p.cost, d.now) > 0 {
			return false
		}
		if d.Shares == nil {
			d.Shares = map[string]*subjects.Meter{}
		}
		if d.Shares[priority.Name] == nil {
			d.Shares[priority.Name] = new(subjects.Meter)
		}
		part := limits.Share(d.limits, priority.MaxShare)
		limits.CutDebt(d.Shares[priority.Name], part)
		quota.Take(d.Shares[priority.Name], part, p.cost.Capped(part), d.now)
		d.shares[priority.Name]++
		return true
	})
	if written {
		l.mu.Lock()
		defer l.mu.Unlock()
		p.share, p.maxShare = priority.Name, priority.MaxShare
		l.openShares[p.share]++
	}
	return written || unlimited, err
}

// Unassign undoes Assign and Begin, so that the permit can serve another job.
func (p *Permit) Unassign() {
	if p.oversized {
		p.oversized = false
		p.rest(0)
	}
	if p.share == "" {
		return
	}
	l := p.limiter
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.openShares[p.share]--
	l.mu.Unlock()
	_, err := l.change(l.node.Running, func(d *draft) bool {
		p.resizeShare(d, quota.Cost{})
		return true
	})
	l.node.Warn("return a share", err)
	p.share = ""
}

// resizeShare changes what the permit has taken of its share. The priority's next call waits for any excess.
func (p *Permit) resizeShare(d *draft, cost quota.Cost) {
	if share := d.Shares[p.share]; share != nil {
		part := limits.Share(d.limits, p.maxShare)
		taken, wanted := p.cost.Capped(part), cost.Capped(part)
		quota.Refund(share, part, taken.Less(wanted), share.At)
		quota.Correct(share, part, wanted.Less(taken), d.now)
	}
}
