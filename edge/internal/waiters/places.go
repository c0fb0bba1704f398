package waiters

import (
	"container/list"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

// Kind is what a request waits for. When places run out, the kinds give theirs up in this order, since an earlier
// kind loses less by asking again.
type Kind int

const (
	longPoll Kind = iota
	// Stream reads a job's events, and can resume after the last one that it got.
	Stream
	// Call is a call with an idempotency key.
	Call
	kinds
)

// leaveWithin is how long a waiter that gave way may keep its connection. One whose client does not read is stuck
// in a write.
const leaveWithin = 5 * time.Second

// ErrGaveWay ends a wait whose place went to another tenant.
var ErrGaveWay = api.WaitDisplaced.Refuse("this edge has jobs.max_waiters waiters, and another tenant needed the place; " +
	"the job goes on, so repeat the request to get its answer")

// share is the places that one tenant holds: a list of *Waiter for each kind, oldest first.
type share struct {
	tenant string
	count  int
	byKind [kinds]list.List
}

// TakePlace counts the waiter against a limit. One tenant may hold every place. When none is free, the tenant with
// the most gives one up, unless that would leave it with fewer than the tenant that asks. So tenants that all want
// more end up with equal shares.
func (w *Waiter) TakePlace(tenant string, limit int) error {
	ws := w.of
	ws.mu.Lock()
	defer ws.mu.Unlock()
	mine := ws.shares[tenant]
	if mine == nil {
		mine = &share{tenant: tenant}
	}
	if ws.count >= limit {
		largest := ws.largestShare()
		if largest.count <= mine.count+1 {
			return api.TooManyWaiters.Refuse("this edge has jobs.max_waiters waiters, %d, and the tenant has its share of them; try again shortly", limit)
		}
		largest.firstToGo().giveWay()
	}
	w.share, w.place = mine, mine.byKind[w.kind].PushBack(w)
	ws.shares[mine.tenant] = mine
	mine.count++
	ws.count++
	return nil
}

func (ws *Set) largestShare() *share {
	largest := new(share)
	for _, s := range ws.shares {
		if s.count > largest.count {
			largest = s
		}
	}
	return largest
}

// firstToGo returns the long-poll that is nearest its timeout, or else the reader that has had the least of its answer.
func (s *share) firstToGo() *Waiter {
	place := s.byKind[longPoll].Front()
	for kind := Stream; place == nil; kind++ {
		place = s.byKind[kind].Back()
	}
	return place.Value.(*Waiter)
}

func (w *Waiter) giveWay() {
	w.freePlace()
	w.gaveWay.Store(true)
	w.Wake()
	if w.kind != longPoll {
		w.cutOff = time.AfterFunc(leaveWithin, func() { _ = w.conn.Conn.Close() })
	}
}

func (w *Waiter) freePlace() {
	if w.share == nil {
		return
	}
	w.share.byKind[w.kind].Remove(w.place)
	w.share.count--
	w.of.count--
	if w.share.count == 0 {
		delete(w.of.shares, w.share.tenant)
	}
	w.share = nil
}

// GaveWay reports whether the waiter has lost its place to another tenant, and so must end.
func (w *Waiter) GaveWay() bool { return w.gaveWay.Load() }
