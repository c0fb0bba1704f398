// Package memory bounds the bytes of bodies that a process holds. Code claims room before it reads or loads a
// body, and releases it when it drops the body.
//
// The bound is divided into pools: one for small claims and one for large ones, in each part. Each step of a call
// has a reserve, and the rest is shared. So a body can always move on from one part to the next, and a small
// one never waits for a large one. A pool that is empty takes a claim of any size, which can pass the bound.
// So can one claim in each pool, to break a deadlock among claims that all wait to grow.
//
// A lone tenant may fill a pool. Once claims wait, the tenant that holds least goes first, and clients that are
// slow to send or to read can be cut off to make room (evict.go).
package memory

import (
	"container/list"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// ErrFull means that no room was found in time, or that the room was taken away.
var ErrFull = errors.New("the memory for bodies is full")

// Part is what a body is held for.
type Part int

const (
	// Reading is for requests, until they are stored or handed to a worker.
	Reading Part = iota
	// Sending is for a worker's requests, until they are with the provider.
	Sending
	// Receiving is for providers' answers, until they are stored or handed to an edge.
	Receiving
	// Answering is for answers and downloads, until the client has read them.
	Answering
	// Holding is for bodies that are kept at hand while there is room to spare. It has no reserve.
	Holding
	parts
)

// Parts lists them all.
var Parts = [parts]Part{Reading, Sending, Receiving, Answering, Holding}

func (p Part) String() string {
	return [...]string{"reading", "sending", "receiving", "answering", "holding"}[p]
}

const (
	// uncounted is the largest claim that is free. It is less than a connection costs anyway, and most calls
	// then take no lock.
	uncounted = 16 << 10
	// maxSmall is the largest small claim, under all but a tight bound.
	maxSmall = 2 << 20
	// overtaking is how many times smaller than a waiting claim another must be to go ahead of it.
	overtaking = 8
)

// Budget is one process's bound. A nil Budget has room for everything.
type Budget struct {
	limit atomic.Int64

	mu           sync.Mutex
	small, large [parts]pool
	// tickets numbers the claims that ask for room.
	tickets uint64
	// timer runs while claims wait.
	timer *time.Timer
}

type pool struct {
	part  Part
	large bool
	// evicted is the part of used whose transfers have been cut off, and which is about to be released.
	used, evicted int64
	// tenants has the bytes that each holds, and transfers the claims that can be evicted.
	tenants   map[string]int64
	transfers map[*Claim]struct{}
	// overtaken is the part of used whose claims went ahead of larger ones.
	overtaken int64
	// line has the waiters of each kind, oldest first, and waiting counts them all.
	line    map[kind]*list.List
	waiting int
	// stuck is the part of used whose claims wait for more in this pool.
	stuck int64
	// finisher is the claim that may grow when there is no room, or nil.
	finisher *Claim
}

// New returns a Budget of limit bytes.
func New(limit int64) *Budget {
	b := &Budget{}
	b.limit.Store(limit)
	for _, part := range Parts {
		b.small[part], b.large[part] = newPool(part, false), newPool(part, true)
	}
	return b
}

func newPool(part Part, large bool) pool {
	return pool{part: part, large: large, tenants: map[string]int64{}, transfers: map[*Claim]struct{}{}, line: map[kind]*list.List{}}
}

// Limit is the bound in bytes.
func (b *Budget) Limit() int64 { return b.limit.Load() }

// SetLimit changes the bound. Claims that were granted keep their room.
func (b *Budget) SetLimit(limit int64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.limit.Store(limit)
	b.grantAll()
}

// Use returns the bytes that a part holds, and how many claims wait for it.
func (b *Budget) Use(part Part) (bytes int64, waiting int) {
	b.mu.Lock()
	defer b.mu.Unlock()
	small, large := &b.small[part], &b.large[part]
	return small.used + large.used, small.waiting + large.waiting
}

func (b *Budget) poolFor(part Part, bytes int64) *pool {
	if bytes > min(maxSmall, b.Limit()/64) {
		return &b.large[part]
	}
	return &b.small[part]
}

// pools lists the small ones first.
func (b *Budget) pools() (all [2 * parts]*pool) {
	for _, part := range Parts {
		all[part], all[parts+part] = &b.small[part], &b.large[part]
	}
	return all
}

func (b *Budget) reserve(p *pool) int64 {
	switch {
	case p.part == Holding:
		return 0
	case p.large:
		return b.Limit() / 16
	default:
		return b.Limit() / 32
	}
}

// free is what a pool can still take: the rest of its reserve, and of the shared room.
func (b *Budget) free(p *pool) int64 {
	shared, yields := b.Limit(), false
	for _, other := range b.pools() {
		shared -= max(other.used, b.reserve(other))
		yields = yields || p.yieldsTo(other)
	}
	if yields {
		shared = 0
	} else if p.large {
		shared -= b.Limit() / 8 // this much is shared by the small pools alone
	}
	free := max(0, b.reserve(p)-p.used) + max(0, shared)
	if p.part == Reading && !p.large { // these are held only briefly, so more at once would be no faster
		return min(free, b.Limit()/4-p.used)
	}
	return free
}

// yieldsTo reports whether the shared room must be left to the claims that wait in another pool. Otherwise a burst
// of uploads would take it all, and their calls would run one at a time.
func (p *pool) yieldsTo(other *pool) bool {
	if other.waiting == 0 {
		return false
	} else if p.large != other.large {
		return p.large
	}
	return other.used < p.used
}

// move gives a claim that many bytes in the pool, in place of what it had.
func (b *Budget) move(c *Claim, to *pool, bytes int64) {
	if from := c.pool; from != nil {
		from.add(c, -c.bytes.Load())
		delete(from.transfers, c)
		if from.finisher == c && (from != to || bytes == 0) {
			from.finisher = nil
		}
	}
	c.overtook = c.overtook && c.pool == to
	c.pool = nil
	c.bytes.Store(bytes)
	if bytes == 0 {
		return
	}
	c.pool = to
	to.add(c, bytes)
	if c.cutOff != nil && !c.evicted.Load() {
		c.Moved()
		to.transfers[c] = struct{}{}
	}
}

func (p *pool) add(c *Claim, bytes int64) {
	p.used += bytes
	if c.overtook {
		p.overtaken += bytes
	}
	if c.evicted.Load() {
		p.evicted += bytes
		return
	}
	p.tenants[c.tenant] += bytes
	if p.tenants[c.tenant] == 0 {
		delete(p.tenants, c.tenant)
	}
}
