package memory

import (
	"cmp"
	"slices"
	"time"
)

const (
	// placeLife is how long a Try that failed keeps its place. It is longer than a job waits between tries.
	placeLife = 3 * time.Second
	// tendEvery is how often lapsed places are dropped, and evictions considered.
	tendEvery = 250 * time.Millisecond
)

// waiter is a claim in line or, with no claim, a place that is kept for a tenant's next Try.
type waiter struct {
	claim          *Claim
	tenant         string
	bytes          int64
	since, expires time.Time
	// done is closed when the claim is granted or evicted.
	done    chan struct{}
	granted bool
}

func (w *waiter) isPlaceFor(tenant string, bytes int64) bool {
	return w.claim == nil && w.tenant == tenant && bytes <= 2*w.bytes && w.bytes <= 2*bytes
}

func (b *Budget) join(p *pool, w *waiter) {
	p.line = append(p.line, w)
	if b.timer == nil {
		b.timer = time.AfterFunc(tendEvery, b.tend)
	}
}

func (p *pool) leave(w *waiter) {
	p.line = slices.DeleteFunc(p.line, func(other *waiter) bool { return other == w })
}

// take grants a claim that is not in line, unless a waiter comes before it. place is its tenant's place, or nil.
func (b *Budget) take(p *pool, c *Claim, bytes int64, place *waiter) bool {
	if !b.fits(p, c, bytes) {
		return false
	}
	held, older := p.tenants[c.tenant], true
	for _, w := range p.line {
		older = older && w != place
		theirs := p.tenants[w.tenant]
		if w != place && w.bytes < overtaking*bytes && (theirs < held || theirs == held && older) {
			return false
		}
	}
	p.leave(place)
	b.move(c, p, bytes)
	return true
}

// inTurn returns the line in the order in which it is served: the tenant that holds least, then the oldest claim.
func (p *pool) inTurn() []*waiter {
	byHeld := func(a, b *waiter) int { return cmp.Compare(p.tenants[a.tenant], p.tenants[b.tenant]) }
	if !slices.ContainsFunc(p.line, func(w *waiter) bool { return w.tenant != p.line[0].tenant }) {
		return p.line
	}
	return slices.SortedStableFunc(slices.Values(p.line), byHeld)
}

func (b *Budget) grantAll() {
	for _, p := range b.pools() {
		for w := b.next(p); w != nil; w = b.next(p) {
			p.leave(w)
			b.move(w.claim, p, w.bytes)
			w.granted = true
			close(w.done)
		}
	}
}

// next returns the waiter to grant now, or nil. One that has to wait on holds up all but much smaller ones.
func (b *Budget) next(p *pool) *waiter {
	var blocked *waiter
	for _, w := range p.inTurn() {
		switch {
		case blocked != nil && blocked.bytes < overtaking*w.bytes:
		case w.claim != nil && !w.claim.evicted.Load() && b.fits(p, w.claim, w.bytes):
			return w
		default:
			blocked = w
		}
	}
	return nil
}

// tend does what no claim or release sets off.
func (b *Budget) tend() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, waiting := time.Now(), false
	for _, p := range b.pools() {
		p.line = slices.DeleteFunc(p.line, func(w *waiter) bool { return w.claim == nil && now.After(w.expires) })
	}
	b.grantAll()
	for _, p := range b.pools() {
		p.evictFor(now)
		waiting = waiting || len(p.line) > 0
	}
	if waiting {
		b.timer.Reset(tendEvery)
	} else {
		b.timer = nil
	}
}
