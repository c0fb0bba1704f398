package memory

import (
	"context"
	"sync/atomic"
	"time"
)

// Patience is how long a client's request waits for room before it is refused.
const Patience = 30 * time.Second

// Claim is the room for one body and its copies. Each method takes the claim's whole new size, not an increase.
// A nil Claim always has room.
type Claim struct {
	budget *Budget
	part   Part
	tenant string

	bytes   atomic.Int64
	movedAt atomic.Int64
	evicted atomic.Bool
	// The budget's lock guards these.
	pool     *pool
	waiting  *waiter
	cutOff   func()
	overtook bool
}

// Claim returns a claim that holds nothing yet. It must be released.
func (b *Budget) Claim(part Part, tenant string) *Claim {
	if b == nil {
		return nil
	}
	return &Claim{budget: b, part: part, tenant: tenant}
}

func (c *Claim) covers(bytes int64) bool {
	return c == nil || bytes <= uncounted || bytes <= c.bytes.Load()
}

// Wait grows the claim once there is room. It returns ErrFull if ctx ends first, or if the claim is evicted.
func (c *Claim) Wait(ctx context.Context, bytes int64) error { return c.wait(ctx, bytes, nil) }

// WaitBriefly is Wait for no longer than Patience.
func (c *Claim) WaitBriefly(ctx context.Context, bytes int64) error {
	if c.covers(bytes) {
		return nil
	}
	deadline := time.NewTimer(Patience)
	defer deadline.Stop()
	return c.wait(ctx, bytes, deadline.C)
}

func (c *Claim) wait(ctx context.Context, bytes int64, deadline <-chan time.Time) error {
	if c.covers(bytes) {
		return nil
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	p, asked := b.ask(c, bytes)
	if c.evicted.Load() {
		return ErrFull
	}
	granted := b.take(p, &asked)
	if granted {
		return nil
	}
	asked.done = make(chan struct{})
	w := b.join(p, asked)
	c.waiting = w
	b.grantFinisher(p)
	b.mu.Unlock()
	select {
	case <-w.done:
	case <-deadline:
	case <-ctx.Done():
	}
	b.mu.Lock()
	c.waiting = nil
	if w.granted {
		return nil
	}
	p.leave(w)
	b.grantAll()
	return ErrFull
}

// Grow grows the claim if there is room now.
func (c *Claim) Grow(bytes int64) bool {
	if c.covers(bytes) {
		return true
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	p, asked := b.ask(c, bytes)
	return b.take(p, &asked)
}

// Try grows the claim if there is room now, for work that will be tried again.
// If there is no room, the tenant keeps a place in line for a few seconds, so that its next try is not beaten by a
// tenant who holds more.
func (c *Claim) Try(bytes int64) bool {
	if c.covers(bytes) {
		return true
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	p, asked := b.ask(c, bytes)
	place := p.resume(&asked)
	granted := b.take(p, &asked)
	if granted {
		p.leave(place)
		return true
	}
	if place == nil {
		place = b.join(p, asked)
	}
	place.expires = time.Now().Add(placeLife)
	return false
}

// HasRoom reports whether a Try would succeed now.
func (c *Claim) HasRoom(bytes int64) bool {
	if c.covers(bytes) {
		return true
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	p, asked := b.ask(c, bytes)
	p.resume(&asked)
	admitted, _ := b.admits(p, &asked, p.ahead(&asked))
	return admitted
}

// Spare grows a Holding claim if that leaves plenty of room. It never waits, since its bytes can be kept in
// storage instead.
func (c *Claim) Spare(bytes int64) bool {
	if c.covers(bytes) {
		return true
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	more := bytes - c.bytes.Load()
	if b.small[Holding].used+b.large[Holding].used+more > b.Limit()/4 || more+b.Limit()/16 > b.free(&b.small[Holding]) {
		return false
	}
	b.move(c, b.poolFor(Holding, bytes), bytes)
	return true
}

// Set gives the claim a size at once: a smaller one, or that of bytes which are in memory already.
func (c *Claim) Set(bytes int64) {
	if bytes <= uncounted {
		bytes = 0
	}
	if c == nil || bytes == c.bytes.Load() {
		return
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	b.move(c, b.poolFor(c.part, bytes), bytes)
	b.grantAll()
}

// Release gives all the room back. It is safe to repeat.
func (c *Claim) Release() { c.Set(0) }
