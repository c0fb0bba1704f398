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
	// These are the answer. One that is neither granted, refused nor kept out has met a limit, or a failed write.
	granted, tookSlot, keptOut bool
	refusal                    *api.Refusal
}

// ask returns once the request is answered, and all that happened before it is written.
func (g *gate) ask(r *request) {
	r.done = make(chan struct{})
	g.mu.Lock()
	g.pending = append(g.pending, r)
	g.startWriting()
	g.mu.Unlock()
	<-r.done
}

// startWriting needs g.mu.
func (g *gate) startWriting() {
	if !g.writing {
		g.writing = true
		go g.writeOnce()
	}
}

func (g *gate) writeOnce() {
	g.mu.Lock()
	requests, dirty := g.pending, g.dirty
	g.pending, g.dirty = nil, false
	g.mu.Unlock()

	ctx, cancel := context.WithTimeout(g.node.Running, writeTimeout)
	defer cancel()
	err := g.tryWrite(ctx, requests, dirty)
	for errors.Is(err, subjects.ErrConflict) {
		err = g.reload(ctx)
		if err == nil {
			err = g.tryWrite(ctx, requests, true) // the winner may be this same write, whose reply was lost
		}
	}
	g.node.Warn("write a tenant's use", err)

	g.mu.Lock()
	if err != nil {
		// It may have been stored, with slots and reservations that nobody has. The next write puts that right.
		g.dirty, g.retryAt = true, time.Now().Add(writeTimeout)
		for _, r := range requests {
			r.granted = false
		}
	}
	g.writing = false
	if len(g.pending) > 0 {
		g.startWriting()
	}
	g.mu.Unlock()
	g.review() // before the answer, so that a dispatcher that is refused does not pick the same lane again
	for _, r := range requests {
		close(r.done)
	}
}

func (g *gate) tryWrite(ctx context.Context, requests []*request, dirty bool) error {
	g.mu.Lock()
	d, paid, charged := g.newDraft(), g.owed, g.holding.Charged
	g.mu.Unlock()
	for _, r := range requests {
		changed := d.grant(r)
		dirty = dirty || changed
	}
	if !dirty {
		return nil
	}
	next, began := d.finish(), time.Now()
	err := g.node.Bus.SwapTenantUse(ctx, g.tenant, &next)

	g.mu.Lock()
	defer g.mu.Unlock()
	if err != nil {
		if !errors.Is(err, subjects.ErrConflict) { // a refund made twice would break the limit
			g.owed = g.owed.Less(quota.Cost{})
		}
		return err
	}
	if next.Revision > g.state.Revision {
		g.state = next
	}
	g.owed, g.written, g.renewAt = g.owed.Plus(-1, paid), charged, began.Add(d.lease/3)
	for _, r := range requests {
		if r.tookSlot {
			g.slots++
		}
		if r.granted && r.estimate != nil {
			g.holding.Open = g.holding.Open.Plus(*r.estimate)
		}
	}
	return nil
}

// reload takes the stored state even if it is older than the one that the gate has, as it is after a power cut.
func (g *gate) reload(ctx context.Context) error {
	state, err := g.node.Bus.TenantUse(ctx, g.tenant)
	if err == nil {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.state = state
	}
	return err
}
