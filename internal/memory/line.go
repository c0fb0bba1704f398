package memory

import (
	"cmp"
	"container/list"
	"math/bits"
	"slices"
	"time"
)

const (
	// placeLife is how long a Try that failed keeps its place. It is longer than a job waits between tries.
	placeLife = 3 * time.Second
	// upkeepEvery is how often lapsed places are dropped, and evictions considered.
	upkeepEvery = 250 * time.Millisecond
)

// stage is how far a waiter has come. Within a tenant, a growing claim goes first, since it then frees what it has.
type stage int

const (
	growing stage = iota
	fresh
)

// kind groups the waiters of which only the oldest can be next. So the cost of a release does not grow with
// the length of the line.
type kind struct {
	tenant string
	// magnitude is the same for sizes within a factor of two.
	magnitude int
	stage     stage
	isPlace   bool
}

// waiter is a claim that asks for room, or a place that is kept for a tenant's next Try.
type waiter struct {
	kind
	claim *Claim
	pool  *pool
	// bytes is the whole size that it asks for, of which it has own in this pool.
	bytes, own int64
	// ticket is lower for an older waiter.
	ticket         uint64
	since, expires time.Time
	// inLine is nil before it joins the line, and after it leaves.
	inLine *list.Element
	// done is closed when the claim is granted or evicted.
	done    chan struct{}
	granted bool
}

// ask returns the pool for a claim's new size, and a waiter that is not in line yet.
func (b *Budget) ask(c *Claim, bytes int64) (*pool, waiter) {
	p := b.poolFor(c.part, bytes)
	if c.pool != nil && c.pool.large { // a large claim stays large if the bound rises, so that it never waits for small ones
		p = c.pool
	}
	b.tickets++
	w := waiter{kind: kind{tenant: c.tenant, magnitude: bits.Len64(uint64(bytes)), stage: fresh}, claim: c, pool: p, bytes: bytes, ticket: b.tickets}
	if c.pool == p {
		w.stage, w.own = growing, c.bytes.Load()
	}
	return p, w
}

func (b *Budget) join(p *pool, w waiter) *waiter {
	if p.line[w.kind] == nil {
		p.line[w.kind] = list.New()
	}
	w.since, w.inLine = time.Now(), p.line[w.kind].PushBack(&w)
	p.waiting++
	p.stuck += w.own
	if b.timer == nil {
		b.timer = time.AfterFunc(upkeepEvery, b.upkeep)
	}
	return &w
}

func (p *pool) leave(w *waiter) {
	if w == nil || w.inLine == nil {
		return
	}
	p.line[w.kind].Remove(w.inLine)
	w.inLine = nil
	p.waiting--
	p.stuck -= w.own
	if p.line[w.kind].Len() == 0 {
		delete(p.line, w.kind)
	}
}

func waiterAt(e *list.Element) *waiter {
	w, _ := e.Value.(*waiter)
	return w
}

// resume gives a Try the ticket of the place that is kept for it, and returns that place or nil.
func (p *pool) resume(w *waiter) *waiter {
	w.isPlace = true
	if p.line[w.kind] == nil {
		return nil
	}
	place := waiterAt(p.line[w.kind].Front())
	w.ticket = place.ticket
	return place
}

// compare is the order of service: the tenant that holds least, then a growing claim, then the oldest.
func (p *pool) compare(a, b *waiter) int {
	return cmp.Or(cmp.Compare(p.tenants[a.tenant], p.tenants[b.tenant]), cmp.Compare(a.stage, b.stage), cmp.Compare(a.ticket, b.ticket))
}

// heads returns the oldest waiter of each kind, in the order of service.
func (p *pool) heads() (heads []*waiter) {
	for _, alike := range p.line {
		heads = append(heads, waiterAt(alike.Front()))
	}
	slices.SortFunc(heads, p.compare)
	return heads
}

// inTurn returns all waiters, in the order of service.
func (p *pool) inTurn() []*waiter {
	all := make([]*waiter, 0, p.waiting)
	for _, alike := range p.line {
		for e := alike.Front(); e != nil; e = e.Next() {
			all = append(all, waiterAt(e))
		}
	}
	slices.SortFunc(all, p.compare)
	return all
}

// ahead returns the heads that come before a waiter which is not in line.
func (p *pool) ahead(w *waiter) (ahead []*waiter) {
	for _, alike := range p.line {
		if head := waiterAt(alike.Front()); p.compare(head, w) < 0 {
			ahead = append(ahead, head)
		}
	}
	return ahead
}

// margin is the room that a small claim must leave for yet smaller ones.
func (b *Budget) margin(p *pool, bytes int64) int64 {
	if p.large {
		return 0
	}
	return min(overtaking*bytes, b.reserve(p)/2)
}

// admits reports whether a waiter can have its room without delaying those ahead of it. Either there is room for
// them too, or it is much smaller and overtakes them, within the margin that they must leave anyway.
func (b *Budget) admits(p *pool, w *waiter, ahead []*waiter) (admitted, overtakes bool) {
	var theirs int64
	for _, other := range ahead {
		margin := b.margin(p, other.bytes)
		if overtaking*w.bytes <= other.bytes && p.overtaken+w.bytes <= margin {
			overtakes = true
		} else {
			theirs += other.bytes - other.own + margin
		}
	}
	margin := b.margin(p, w.bytes)
	if !overtakes {
		margin = max(0, margin-p.overtaken)
	}
	alone := theirs == 0 && p.used == w.own
	return alone || theirs+w.bytes-w.own+margin <= b.free(p), overtakes
}

// take grants a waiter that is not in line, if it is admitted.
func (b *Budget) take(p *pool, w *waiter) bool {
	admitted, overtakes := b.admits(p, w, p.ahead(w))
	if admitted {
		b.grant(p, w, overtakes)
	}
	return admitted
}

func (b *Budget) grant(p *pool, w *waiter, overtakes bool) {
	b.move(w.claim, p, w.bytes)
	w.claim.markOvertaking(overtakes)
}

func (c *Claim) markOvertaking(overtakes bool) {
	c.pool.add(c, -c.bytes.Load())
	c.overtook = overtakes
	c.pool.add(c, c.bytes.Load())
}

func (b *Budget) grantAll() {
	for _, p := range b.pools() {
		for p.waiting > 0 {
			w, overtakes := b.next(p)
			if w == nil {
				break
			}
			b.wake(p, w, overtakes)
		}
		b.grantFinisher(p)
	}
}

func (b *Budget) wake(p *pool, w *waiter, overtakes bool) {
	p.leave(w)
	b.grant(p, w, overtakes)
	w.granted = true
	close(w.done)
}

// next returns the waiter to grant now, or nil.
func (b *Budget) next(p *pool) (_ *waiter, overtakes bool) {
	heads := p.heads()
	for i, w := range heads {
		if admitted, overtakes := b.admits(p, w, heads[:i]); admitted && !w.isPlace {
			return w, overtakes
		}
	}
	return nil, false
}

// grantFinisher lets one claim grow whether or not there is room, once claims that wait for more hold half of what
// the pool holds. Otherwise they could wait for one another for ever. It keeps that right until it leaves the pool.
func (b *Budget) grantFinisher(p *pool) {
	if p.finisher == nil {
		if p.stuck == 0 || 2*p.stuck < p.used { // most of the room will come back by itself
			return
		}
		heads := p.heads()
		i := slices.IndexFunc(heads, func(w *waiter) bool { return w.stage == growing && !w.isPlace && w.claim.pool == p })
		if i < 0 {
			return
		}
		p.finisher = heads[i].claim
	}
	if w := p.finisher.waiting; w != nil && w.inLine != nil && w.pool == p {
		b.wake(p, w, false)
	}
}

// upkeep runs on a timer while claims wait. It drops lapsed places, and evicts slow transfers.
func (b *Budget) upkeep() {
	b.mu.Lock()
	defer b.mu.Unlock()
	now, waiting := time.Now(), false
	for _, p := range b.pools() {
		for _, w := range p.heads() {
			if w.isPlace && now.After(w.expires) {
				p.leave(w)
			}
		}
	}
	b.grantAll()
	for _, p := range b.pools() {
		p.evictFor(now)
		waiting = waiting || p.waiting > 0
	}
	if waiting {
		b.timer.Reset(upkeepEvery)
	} else {
		b.timer = nil
	}
}
