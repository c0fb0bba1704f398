package tenants

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// writeTimeout bounds how long a dispatcher waits for a tenant's state, since other tenants wait behind it. After a
// failure the tenant is held back for as long again.
const writeTimeout = 2 * time.Second

// request asks for a call's part of the limits, of the budget, or of both.
type request struct {
	rates    *quota.Cost
	estimate *subjects.Outlay

	done chan struct{}
	// These are the answer. If none is set, the tenant was at one of its limits, or the write failed.
	granted, tookSlot, keptOut bool
	refusal                    *api.Refusal
}

// ask returns once the request is answered, and all that happened before it is written.
func (l *limiter) ask(r *request) {
	r.done = make(chan struct{})
	l.mu.Lock()
	l.pending = append(l.pending, r)
	l.startWriting()
	l.mu.Unlock()
	<-r.done
}

// startWriting needs l.mu.
func (l *limiter) startWriting() {
	if !l.writing {
		l.writing = true
		go l.writeOnce()
	}
}

func (l *limiter) writeOnce() {
	l.mu.Lock()
	requests, dirty := l.pending, l.dirty
	l.pending, l.dirty = nil, false
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(l.node.Running, writeTimeout)
	defer cancel()
	err := l.tryWrite(ctx, requests, dirty)
	for errors.Is(err, subjects.ErrConflict) {
		err = l.reload(ctx)
		if err == nil {
			err = l.tryWrite(ctx, requests, true) // the winner may be this same write, whose reply was lost
		}
	}
	l.node.Warn("write a tenant's use", err)

	l.mu.Lock()
	if err != nil {
		// The write may still have been stored, with slots and reservations that no call uses. The next one removes them.
		l.dirty, l.retryAt = true, time.Now().Add(writeTimeout)
		for _, r := range requests {
			r.granted = false
		}
	}
	l.writing = false
	if len(l.pending) > 0 {
		l.startWriting()
	}
	l.mu.Unlock()
	l.review() // before the answer, so that a dispatcher that is refused does not pick the same lane again
	for _, r := range requests {
		close(r.done)
	}
}

func (l *limiter) tryWrite(ctx context.Context, requests []*request, dirty bool) error {
	l.mu.Lock()
	d, paid, charged := l.newDraft(), l.owed, l.holding.Charged
	l.mu.Unlock()
	for _, r := range requests {
		changed := d.grant(r)
		dirty = dirty || changed
	}
	if !dirty {
		return nil
	}
	next, began := d.finish(), time.Now()
	err := l.node.Bus.SwapTenantUse(ctx, l.tenant, &next)

	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		if !errors.Is(err, subjects.ErrConflict) { // a refund made twice would break the limit
			l.owed = l.owed.Less(quota.Cost{})
		}
		return err
	}
	if next.Revision > l.state.Revision {
		l.state = next
	}
	l.owed, l.written, l.renewAt = l.owed.Plus(-1, paid), charged, began.Add(d.lease/3)
	for _, r := range requests {
		if r.tookSlot {
			l.slots++
		}
		if r.granted && r.estimate != nil {
			l.holding.Open = l.holding.Open.Plus(*r.estimate)
		}
	}
	return nil
}

// reload takes the stored state even if it is older than the one that the limiter has, as it is after a power cut.
func (l *limiter) reload(ctx context.Context) error {
	state, err := l.node.Bus.TenantUse(ctx, l.tenant)
	if err == nil {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.state = state
	}
	return err
}
