package limiter

import (
	"context"
	"errors"
	"maps"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// Observe takes in a state that a worker has written, and reports whether it was new.
func (l *Limiter) Observe(revision uint64, read func() (subjects.Quota, error)) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if revision <= l.state.Revision {
		return false
	}
	state, err := read()
	if err == nil {
		l.state, l.loaded = state, true
	}
	return err == nil
}

// Refresh reads the state now, without waiting for the news of other workers' writes.
func (l *Limiter) Refresh(ctx context.Context) error {
	state, err := l.store.Quota(ctx, l.name)
	if err == nil {
		l.Observe(state.Revision, func() (subjects.Quota, error) { return state, nil })
	}
	return err
}

// Load reads the state, unless the Limiter has it already.
func (l *Limiter) Load(ctx context.Context) error {
	l.mu.Lock()
	loaded := l.loaded
	l.mu.Unlock()
	if loaded {
		return nil
	}
	return l.reload(ctx)
}

// reload also notices a state that has expired, or that a power cut has set back. Refresh takes those for old ones.
func (l *Limiter) reload(ctx context.Context) error {
	l.mu.Lock()
	known := l.state.Revision
	l.mu.Unlock()
	state, err := l.store.Quota(ctx, l.name)
	if err != nil {
		return err
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if state.Revision == 0 || state.Revision > l.state.Revision || l.state.Revision == known {
		l.state = state
	}
	l.loaded = true
	return nil
}

// draft is a copy of the state that is being edited.
type draft struct {
	subjects.Quota
	now    time.Time
	limits api.Limits
	// slots is how many this worker will hold, and shares how many of them under each priority's share.
	slots   int
	shares  map[string]int
	prepaid prepaid
	// open is the Limiter's count when the draft was made.
	open int
	// granted is set if the edit grants a permit.
	granted bool
}

// change edits the state by compare-and-set, and reports whether it wrote. edit returns false to write
// nothing. It runs with l.mu held, and runs again after a conflict. Every write also gives back the prepaid
// permits and the spare slots, and pays what is owed. l.writing must be held.
func (l *Limiter) change(ctx context.Context, edit func(*draft) bool) (bool, error) {
	err := l.Load(ctx)
	for err == nil {
		var written bool
		written, err = l.tryChange(ctx, edit)
		if !errors.Is(err, subjects.ErrConflict) {
			return written, err
		}
		err = l.reload(ctx)
	}
	return false, err
}

func (l *Limiter) tryChange(ctx context.Context, edit func(*draft) bool) (bool, error) {
	l.mu.Lock()
	d := l.newDraft()
	wanted := edit(d)
	if !wanted {
		l.mu.Unlock()
		return false, nil
	}
	l.holdSlots(d)
	// What the write gives back must not be handed out while it is under way.
	returned, paid, lifetime := l.prepaid, l.owed, l.lifetime(d)
	l.prepaid.left, l.owed, l.held = quota.Cost{}, quota.Cost{}, min(l.held, l.open)
	l.mu.Unlock()

	err := l.store.SwapQuota(ctx, l.name, &d.Quota, lifetime)
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case err == nil:
		l.commit(d)
	case errors.Is(err, subjects.ErrConflict):
		l.prepaid, l.owed = returned, l.owed.Plus(1, paid)
	default:
		// The write may have been stored. A charge made twice only slows calls down, but a refund made twice
		// would break the limit, so only the charges are tried again.
		l.owed = l.owed.Plus(1, paid.Less(quota.Cost{}))
		l.flushIn(l.node.Lease() / 3)
	}
	return err == nil, err
}

// update is change for a caller that holds no lock, and can only log a failure.
func (l *Limiter) update(step string, edit func(*draft) bool) {
	l.writing.Lock()
	defer l.writing.Unlock()
	_, err := l.change(l.node.Running, edit)
	l.node.Warn(step, err)
}

func (l *Limiter) newDraft() *draft {
	d := &draft{open: l.open, slots: l.open, shares: maps.Clone(l.openShares)}
	d.now, d.limits = l.view()
	d.Quota, d.now = quota.Draft(l.state, d.now)
	if l.prepaid.left != (quota.Cost{}) {
		quota.Refund(&d.Meter, d.limits, l.prepaid.left, l.prepaid.start)
	}
	if l.owed != (quota.Cost{}) {
		quota.Correct(&d.Meter, d.limits, l.owed, d.now)
		limits.CutDebt(&d.Meter, d.limits)
	}
	return d
}

func (l *Limiter) holdSlots(d *draft) {
	if d.limits.Concurrency == 0 {
		d.slots, d.shares = 0, nil
	}
	quota.Hold(&d.Meter, l.node.ID, d.slots, d.now, l.node.Lease())
	for priority, share := range d.Shares {
		quota.Hold(share, l.node.ID, d.shares[priority], d.now, l.node.Lease())
	}
}

func (l *Limiter) commit(d *draft) {
	if d.Revision > l.state.Revision {
		l.state = d.Quota
	}
	if l.open < d.open && d.slots > 0 {
		l.flushIn(time.Millisecond) // calls ended during the write, and it still counts their slots
	}
	l.held, l.prepaid = d.slots, d.prepaid
	if d.granted {
		l.open++
		l.demand.add(time.Now())
	}
	if d.prepaid.left != (quota.Cost{}) || d.slots > l.open {
		l.flushIn(prepaidLife)
	} else if d.slots > 0 {
		l.flushIn(l.node.Lease() / 3)
	}
}

// lifetime lets a temporary quota's state expire once nothing in it matters any more.
func (l *Limiter) lifetime(d *draft) time.Duration {
	switch {
	case !l.temporary:
		return 0
	case len(d.Hours) > 0:
		return 26 * time.Hour
	default:
		return max(jobs.PatternQuotaIdle, l.node.Lease()) + max(0, d.At.Sub(d.now))
	}
}

// flushIn makes sure that Flush runs within that time, unless the worker has stopped. l.mu must be held.
func (l *Limiter) flushIn(d time.Duration) {
	at := time.Now().Add(d)
	if (l.flushAt.IsZero() || at.Before(l.flushAt)) && l.node.Running.Err() == nil {
		l.flushAt = at
		l.flusher.Reset(d)
	}
}

// Flush gives back what the worker holds beyond its open calls, and renews the lease on their slots.
func (l *Limiter) Flush() {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	l.flushAt = time.Time{}
	l.mu.Unlock()
	lease := l.node.Lease()
	_, err := l.change(l.node.Running, func(d *draft) bool {
		mine := d.Slots[l.node.ID]
		stale := mine.Count != l.open || l.open > 0 && mine.Until.Sub(d.now) < 3*lease/4
		for priority, share := range d.Shares {
			stale = stale || share.Slots[l.node.ID].Count != l.openShares[priority]
		}
		return stale && d.limits.Concurrency > 0 || l.prepaid.left != (quota.Cost{}) || l.owed != (quota.Cost{})
	})
	l.node.Warn("write a quota", err)
	l.mu.Lock()
	defer l.mu.Unlock()
	if _, inForce := l.view(); err != nil || l.open > 0 && inForce.Concurrency > 0 {
		l.flushIn(lease / 3)
	}
}
