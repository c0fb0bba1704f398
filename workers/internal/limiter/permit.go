package limiter

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// Permit lets one call start. It belongs to one goroutine at a time, and must be closed by Return or Finish.
// Closing it again does nothing.
type Permit struct {
	limiter *Limiter
	user    User
	cost    quota.Cost
	start   time.Time
	// share names the priority whose max_share it counts against, if any.
	share    string
	maxShare float64
	hasSlot  bool
	// void is set if it allows no call: it was taken with NoCall, or its slot has gone to another worker.
	void   bool
	closed bool

	// These are set by Begin.
	tenant    string
	begunAt   time.Time
	oversized bool
	// These are set by Start.
	startedAt time.Time
	startCost quota.Cost
	// unanswered is set by Refund.
	unanswered bool
	onRefund   func(weight float64)
}

// Limiter returns the Limiter that granted the permit.
func (p *Permit) Limiter() *Limiter { return p.limiter }

// GiveTo counts the permit against another user's part of max_calls.
func (p *Permit) GiveTo(user User) {
	if user != p.user {
		p.limiter.capacity.move(p.user, user)
		p.user = user
	}
}

// Cost is what the permit has taken of the quota's rates.
func (p *Permit) Cost() quota.Cost { return p.cost }

// StartsIn says how long it is until the permit's call may start.
func (p *Permit) StartsIn() time.Duration { return max(0, p.start.Sub(p.limiter.node.Clock.Now())) }

// AllowsCall is false for a permit that was taken with NoCall, or has lost its slot.
func (p *Permit) AllowsCall() bool { return !p.void }

// Reusable reports whether another job could start on the permit right now.
func (p *Permit) Reusable() bool { return !p.void && !p.closed && p.StartsIn() == 0 }

// Resize changes a permit that was taken before its job was known to that job's cost. That may put off its start.
// After an error the permit can only be returned.
func (p *Permit) Resize(ctx context.Context, cost quota.Cost) error {
	l := p.limiter
	if p.hasSlot && p.void {
		return ErrInDebt
	}
	done := !p.hasSlot || p.resizeFromPrepaid(cost)
	if done {
		return nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	var start time.Time
	written, err := l.change(ctx, func(d *draft) bool {
		start = quota.Resize(&d.Meter, d.limits, p.cost, cost, p.start, d.now)
		p.resizeShare(d, cost)
		return start.Equal(p.start) || !d.isBehindDebt(start)
	})
	switch {
	case written:
		p.cost, p.start = cost, start
	case err == nil:
		p.void, err = true, ErrInDebt
	default:
		// The write may have been stored, so only the smaller of the two costs is safe to refund.
		p.cost, p.void = p.cost.Less(p.cost.Less(cost)), true
	}
	return err
}

func (p *Permit) resizeFromPrepaid(cost quota.Cost) bool {
	l := p.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	_, inForce := l.view()
	switch available := l.prepaid.left.Plus(1, p.cost); {
	case p.cost.Covers(cost, inForce) && cost.Covers(p.cost, inForce):
	case l.prepaid.left != (quota.Cost{}) && p.share == "" && available.Covers(cost, inForce):
		l.prepaid.left = available.Less(cost)
	default:
		return false
	}
	p.cost = cost
	return true
}

// Return closes a permit that no call has used, and refunds its cost.
func (p *Permit) Return() {
	p.close(func(l *Limiter) {
		p.Unassign()
		// No flush may come between the release and the refund, which would then be a second write.
		l.writing.Lock()
		defer l.writing.Unlock()
		l.releaseSlot("")
		_, err := l.change(l.node.Running, func(d *draft) bool {
			quota.Refund(&d.Meter, d.limits, p.cost, p.start)
			return !limits.None(d.limits)
		})
		l.node.Warn("return a permit", err)
	})
}

// Finish closes a permit whose call has ended, and corrects its cost to what the provider counted.
func (p *Permit) Finish(job *subjects.Job, usage wire.Usage) {
	p.close(func(l *Limiter) {
		l.mu.Lock()
		if !p.unanswered {
			l.silentSince = time.Time{}
		}
		charged, unwritten := p.cost, 0.0
		if usage.Reported || usage.Output > 0 && !p.unanswered {
			stated := l.sources(&l.state).Stated()
			charged = l.estimator.Charged(sizeOf(job), usage).Capped(stated)
			unwritten = max(0, charged[quota.Tokens]-float64(usage.Input+usage.Output))
			if limits.HasTokenRate(stated) {
				l.owed = l.owed.Plus(1, charged.Plus(-1, p.cost))
				l.flushIn(prepaidLife)
			}
		}
		p.settle(charged)
		l.consumed.add(time.Now(), usage, int64(unwritten))
		l.mu.Unlock()
		l.releaseSlot(p.share)
	})
}

func (p *Permit) close(giveBackToQuota func(*Limiter)) {
	if p.closed {
		return
	}
	p.closed = true
	if p.hasSlot {
		giveBackToQuota(p.limiter)
	}
	p.limiter.capacity.release(p.user)
	p.limiter.freed()
}

func (l *Limiter) releaseSlot(share string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.open--
	if l.open == 0 {
		l.silentSince = time.Time{}
	}
	if share != "" {
		l.openShares[share]--
	}
	if l.held == 0 {
		return
	}
	// Where slots are scarce, this worker keeps a free one only long enough for its next job to take it.
	now, inForce := l.view()
	scarce := 2*(l.held+quota.HeldByOthers(&l.state.Meter, l.node.ID, now)) > inForce.Concurrency
	if scarce || share != "" {
		l.flushIn(time.Millisecond)
	} else {
		l.flushIn(prepaidLife)
	}
}
