package limiter

import (
	"context"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

const (
	// A worker prepays at most maxPrepaid permits, and at most one in prepaidShare of those that are free.
	maxPrepaid   = 512
	prepaidShare = 16
	// SlotPatience is how long to wait for a slot before looking again. Its holder may have died without a word.
	SlotPatience = 500 * time.Millisecond
)

// Request asks for a permit.
type Request struct {
	Cost quota.Cost
	// For is whose part of max_calls the permit takes.
	For User
	// Within is how far in the future the permit may start.
	Within time.Duration
	// Others is how many more jobs the quota must have room for, beside this one.
	Others int
	// NoWrite asks only for a permit that needs no round trip to NATS.
	NoWrite bool
	// NoCall asks for a permit that costs the quota nothing and allows no call. It is for taking a job only to
	// move it or end it.
	NoCall bool
}

// Acquire grants a permit. If it cannot, it returns nil, and how long it is pointless to ask again unless the
// state changes.
func (l *Limiter) Acquire(ctx context.Context, want Request) (*Permit, time.Duration, error) {
	taken := l.capacity.take(want.For)
	if !taken {
		return nil, SlotPatience, nil
	}
	if want.NoCall {
		return &Permit{limiter: l, user: want.For, void: true}, 0, nil
	}
	p, wait, err := l.takeFromQuota(ctx, want)
	if p == nil {
		l.capacity.release(want.For)
		return nil, wait, err
	}
	p.user = want.For
	return p, 0, nil
}

func (l *Limiter) takeFromQuota(ctx context.Context, want Request) (*Permit, time.Duration, error) {
	p := l.takePrepaid(want)
	if p != nil || want.NoWrite {
		return p, 0, nil
	}
	l.writing.Lock()
	defer l.writing.Unlock()
	p = l.takePrepaid(want) // the write ahead of this one may have prepaid some
	if p != nil {
		return p, 0, nil
	}
	var wait time.Duration
	written, err := l.change(ctx, func(d *draft) bool {
		p, wait = l.grant(d, want)
		return p != nil
	})
	if !written {
		return nil, wait, err
	}
	return p, 0, nil
}

// takePrepaid grants a permit that needs no write, or returns nil.
func (l *Limiter) takePrepaid(want Request) *Permit {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	if !l.loaded || l.state.CooldownUntil.After(now) || !l.prepaid.left.Covers(want.Cost, inForce) {
		return nil
	}
	if l.slotsLapsed(inForce, now) || inForce.Concurrency > 0 && l.open >= l.held || l.freeSlots(&l.state.Meter, inForce, l.open, now) <= 0 {
		return nil
	}
	if want.Others > 0 && l.room(&l.state, inForce, now) <= float64(want.Others) {
		return nil
	}
	if l.prepaid.left != (quota.Cost{}) {
		if now.Sub(l.prepaid.start) > 2*prepaidLife {
			return nil
		}
		l.prepaid.left = l.prepaid.left.Less(want.Cost)
	}
	l.open++
	l.demand.add(time.Now())
	return &Permit{limiter: l, cost: want.Cost, start: now, hasSlot: true}
}

func (l *Limiter) grant(d *draft, want Request) (*Permit, time.Duration) {
	if d.CooldownUntil.After(d.now) {
		return nil, d.CooldownUntil.Sub(d.now)
	}
	full := l.freeSlots(&d.Meter, d.limits, l.open, d.now) <= 0
	if full || want.Others > 0 && l.room(&d.Quota, d.limits, d.now) <= float64(want.Others) {
		return nil, SlotPatience
	}
	start := quota.Earliest(&d.Meter, d.limits, want.Cost, d.now)
	if wait := start.Sub(d.now); wait > want.Within {
		return nil, wait - want.Within/2
	}
	quota.Take(&d.Meter, d.limits, want.Cost, start)
	d.slots, d.granted = d.slots+1, true
	if !start.After(d.now) {
		l.prepay(d)
	}
	return &Permit{limiter: l, cost: want.Cost, start: start, hasSlot: true}, 0
}

// prepay adds permits to a write: twice the recent demand, but only a small part of what is free.
func (l *Limiter) prepay(d *draft) {
	wanted, mean := float64(min(2*l.demand.count(time.Now()), maxPrepaid)), l.estimator.Mean()
	if d.limits.Concurrency > 0 {
		d.slots += min(int(wanted), l.freeSlots(&d.Meter, d.limits, d.slots, d.now)/prepaidShare)
	}
	if limits.HasRate(d.limits) || d.limits.RPD > 0 {
		permits := math.Floor(min(wanted, quota.Room(&d.Meter, d.limits, mean, d.now)/prepaidShare))
		if permits > 0 {
			d.prepaid = prepaid{left: quota.Cost{}.Plus(permits, mean), start: d.now}
			quota.Take(&d.Meter, d.limits, d.prepaid.left, d.now)
		}
	}
}

// RoomIn says how long it is until a permit of that cost could start, by the state as last seen.
func (l *Limiter) RoomIn(cost quota.Cost) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	d := l.newDraft()
	if d.CooldownUntil.After(d.now) {
		return d.CooldownUntil.Sub(d.now)
	}
	if l.freeSlots(&d.Meter, d.limits, l.open, d.now) <= 0 {
		return SlotPatience
	}
	return quota.Earliest(&d.Meter, d.limits, cost, d.now).Sub(d.now)
}

// Open counts this worker's open permits.
func (l *Limiter) Open() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.open
}

// Slots is the limit on concurrency that is in force, or zero.
func (l *Limiter) Slots() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	_, inForce := l.view()
	return inForce.Concurrency
}

// OutOfSlots reports whether the quota, or a priority's max_share of it, has no free slot.
func (l *Limiter) OutOfSlots() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	for _, priority := range l.node.Config().Priorities {
		share := l.state.Shares[priority.Name]
		if share != nil && Capped(priority) && l.freeSlots(share, limits.Share(inForce, priority.MaxShare), l.openShares[priority.Name], now) <= 0 {
			return true
		}
	}
	return l.freeSlots(&l.state.Meter, inForce, l.open, now) <= 0
}

// HasRoom reports whether that many jobs of mean cost could start now. The caller holds a permit for one.
func (l *Limiter) HasRoom(jobs int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	return l.room(&l.state, inForce, now) >= float64(jobs)
}

// room counts the jobs of mean cost that could start now. The caller has taken one of max_calls already.
func (l *Limiter) room(state *subjects.Quota, inForce api.Limits, now time.Time) float64 {
	calls := l.capacity.Limit() - l.capacity.Used() + 1
	slots := l.freeSlots(&state.Meter, inForce, l.open, now)
	return min(quota.Room(&state.Meter, inForce, l.estimator.Mean(), now), float64(slots), float64(calls))
}

// freeSlots is what is left of a meter's slots beside this worker's and the others'. It can be negative.
func (l *Limiter) freeSlots(m *subjects.Meter, inForce api.Limits, mine int, now time.Time) int {
	if inForce.Concurrency == 0 {
		return math.MaxInt
	}
	return inForce.Concurrency - mine - quota.HeldByOthers(m, l.node.ID, now)
}

// slotsLapsed reports whether slots are limited and this worker has no lease on any. l.mu must be held.
func (l *Limiter) slotsLapsed(inForce api.Limits, now time.Time) bool {
	return inForce.Concurrency > 0 && !l.state.Slots[l.node.ID].Until.After(now)
}
