package memory

import (
	"maps"
	"time"
)

const (
	// evictAfter is how long a claim waits before a client is cut off for it. Most transfers end sooner.
	evictAfter = time.Second
	// stalledAfter is how long a transfer must stand still to be cut off whatever its tenant holds.
	stalledAfter = 5 * time.Second
)

// Transfer says that the claim is now held for as long as a client takes to send or to read. If others need the
// room, cutOff is called, and must make the transfer fail without blocking. A nil cutOff ends the transfer.
func (c *Claim) Transfer(cutOff func()) {
	if c == nil {
		return
	} else if c.bytes.Load() == 0 { // the budget does not know of it yet
		c.cutOff = cutOff
		return
	}
	b := c.budget
	b.mu.Lock()
	defer b.mu.Unlock()
	c.cutOff = cutOff
	b.move(c, c.pool, c.bytes.Load())
}

// Moved notes that the transfer has made progress.
func (c *Claim) Moved() {
	if c != nil {
		c.movedAt.Store(int64(time.Since(epoch)))
	}
}

// epoch lets an atomic integer hold a reading of the monotonic clock.
var epoch = time.Now()

// Evicted reports whether the transfer was cut off.
func (c *Claim) Evicted() bool { return c != nil && c.evicted.Load() }

// evictFor cuts off about as many bytes of transfers as the claims that have waited long need.
func (p *pool) evictFor(now time.Time) {
	if p.waiting == 0 || len(p.transfers) == 0 {
		return
	}
	// held is what each tenant will hold once the evicted have let go and the waiters have their room.
	held, freed := maps.Clone(p.tenants), p.evicted
	for _, w := range p.inTurn() {
		if w.inLine == nil || now.Sub(w.since) < evictAfter {
			continue
		}
		held[w.tenant] += w.bytes
		for freed < w.bytes {
			victim := p.victim(held, w, now)
			if victim == nil {
				return
			}
			freed += victim.bytes.Load()
			held[victim.tenant] -= victim.bytes.Load()
			p.evict(victim)
		}
		freed -= w.bytes
	}
}

// victim returns the transfer that has stood still longest, of those that have stalled or whose tenant holds
// more than the waiter's will.
func (p *pool) victim(held map[string]int64, w *waiter, now time.Time) (victim *Claim) {
	for c := range p.transfers {
		movedAt := c.movedAt.Load()
		stalled := now.Sub(epoch)-time.Duration(movedAt) >= stalledAfter
		if c != w.claim && (stalled || held[c.tenant] > held[w.tenant]) && (victim == nil || movedAt < victim.movedAt.Load()) {
			victim = c
		}
	}
	return victim
}

func (p *pool) evict(c *Claim) {
	p.add(c, -c.bytes.Load())
	c.evicted.Store(true)
	p.add(c, c.bytes.Load())
	delete(p.transfers, c)
	c.cutOff()
	if w := c.waiting; w != nil && w.inLine != nil {
		w.pool.leave(w)
		close(w.done)
	}
}
