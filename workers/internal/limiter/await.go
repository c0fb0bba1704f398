package limiter

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// permitLife is how late a call may start. After a longer stall its permit is taken again, or all the calls
// that were held up would reach the provider at once.
const permitLife = 200 * time.Millisecond

// Await returns true once the permit's call may start, and false if a cool-down has begun or its slot is lost.
func (p *Permit) Await(ctx context.Context) (bool, error) {
	l := p.limiter
	for {
		l.mu.Lock()
		now, inForce := l.view()
		cooling := l.state.CooldownUntil.After(now)
		lapsed := l.slotsLapsed(inForce, now)
		p.void = p.void || p.overbooked(inForce, now)
		l.mu.Unlock()
		switch wait := p.start.Sub(now); {
		case cooling || p.void:
			return false, nil
		case wait > 0:
			if !async.Sleep(ctx, wait) {
				return false, context.Cause(ctx)
			}
		case lapsed || -wait > permitLife && limits.HasRate(inForce):
			if err := p.renew(ctx); err != nil {
				return false, err
			}
		default:
			return true, nil
		}
	}
}

// overbooked reports whether more slots are in use than there are, as when this worker's lease ran out during
// a stall and others took its slots. l.mu must be held.
func (p *Permit) overbooked(inForce api.Limits, now time.Time) bool {
	l := p.limiter
	if share := l.state.Shares[p.share]; share != nil && l.freeSlots(share, limits.Share(inForce, p.maxShare), l.openShares[p.share], now) < 0 {
		return true
	}
	return l.freeSlots(&l.state.Meter, inForce, l.open, now) < 0
}

// renew pays for the permit's rates again, and keeps its slot.
func (p *Permit) renew(ctx context.Context) error {
	l := p.limiter
	fresh := l.takePrepaid(Request{Cost: p.cost})
	if fresh != nil {
		p.start = fresh.start
		l.releaseSlot("")
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	var start time.Time
	written, err := l.change(ctx, func(d *draft) bool {
		d.limits.RPD = 0 // the request is counted already
		switch {
		case p.start.Equal(d.At): // no permit has come after it, so it can be taken back whole
			quota.Refund(&d.Meter, d.limits, p.cost, p.start)
		case p.cost.Large(d.limits): // it must not wait behind its own debt
			quota.Correct(&d.Meter, d.limits, quota.Cost{}.Plus(-1, p.cost.Unpaid(d.limits, d.now.Sub(p.start))), d.now)
		}
		start = quota.Earliest(&d.Meter, d.limits, p.cost, d.now)
		quota.Take(&d.Meter, d.limits, p.cost, start)
		return !d.isBehindDebt(start)
	})
	if written {
		p.start = start
	}
	p.void = p.void || !written
	return err
}
