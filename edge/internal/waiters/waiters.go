// Package waiters is where requests wait for kept jobs: long-polls, feed readers and stream readers.
// It shares jobs.max_waiters among their tenants, and wakes them when a job is ready or has ended.
package waiters

import (
	"container/list"
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// recheckEvery bounds how long a signal that was lost between two NATS servers delays a waiter.
const recheckEvery = 10 * time.Second

// Set wakes those who wait for a job, or for any of a tenant's, from one subscription to the outcomes.
// A waiter listens first and reads the state second, so it misses no signal.
type Set struct {
	readers readers
	ends    ends

	mu      sync.Mutex
	count   int
	shares  map[string]*share
	byTopic map[string][]*Waiter
}

// Waiter is one request that waits for a topic: a job's id, or a FeedTopic.
type Waiter struct {
	of      *Set
	kind    Kind
	conn    *hangup.Conn
	woken   chan struct{}
	outcome atomic.Pointer[subjects.Outcome]
	gaveWay atomic.Bool

	// The set's lock guards the rest. share is nil while the waiter has no place.
	topic  string
	share  *share
	place  *list.Element
	cutOff *time.Timer
}

// FeedTopic is the topic of all a tenant's jobs, or of everyone's if tenant is empty.
func FeedTopic(tenant string) string { return "feed " + tenant }

// Watch returns a set that is woken by the cluster's signals until ctx ends.
func Watch(ctx context.Context, bus *subjects.Bus) (*Set, error) {
	ws := &Set{readers: newReaders(), shares: map[string]*share{}, byTopic: map[string][]*Waiter{}}
	stopOutcomes, err := bus.OnOutcome(ws.ended)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stopOutcomes)
	bus.OnReconnect(func() {
		ws.ends.noteAll()
		ws.WakeAll(ctx, 0)
	})
	go func() {
		for ctx.Err() == nil {
			ws.WakeAll(ctx, recheckEvery)
		}
	}()
	return ws, nil
}

// Count is the number of places that are taken.
func (ws *Set) Count() int {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	return ws.count
}

// New returns a waiter that has no place and no topic yet. It must be removed.
func (ws *Set) New(c *web.Ctx, kind Kind) *Waiter {
	return &Waiter{of: ws, kind: kind, conn: c.Conn(), woken: make(chan struct{}, 1)}
}

// Listen has the waiter woken by a topic's signals.
func (w *Waiter) Listen(topic string) {
	ws := w.of
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.topic = topic
	ws.byTopic[topic] = append(ws.byTopic[topic], w)
}

// Woken signals that the waiter should read the state again.
func (w *Waiter) Woken() <-chan struct{} { return w.woken }

// Outcome is the job's outcome if a signal has brought it, which saves a read.
func (w *Waiter) Outcome() *subjects.Outcome { return w.outcome.Load() }

// Remove ends the wait.
func (w *Waiter) Remove() {
	ws := w.of
	ws.mu.Lock()
	defer ws.mu.Unlock()
	w.freePlace()
	if w.cutOff != nil {
		w.cutOff.Stop()
	}
	all := ws.byTopic[w.topic]
	i := slices.Index(all, w)
	if i < 0 {
		return
	}
	ws.byTopic[w.topic] = slices.Delete(all, i, i+1)
	if len(all) == 1 {
		delete(ws.byTopic, w.topic)
	}
}

// Wake has the waiter read the state again.
func (w *Waiter) Wake() {
	async.Notify(w.woken)
	if w.kind == longPoll {
		w.conn.Interrupt()
	}
}

func (ws *Set) ended(id, tenant string, read func() (*subjects.Outcome, error)) {
	ws.ends.note(id)
	ws.wakeTopic(id, read)
	ws.wakeTopic(FeedTopic(tenant), nil)
	ws.wakeTopic(FeedTopic(""), nil)
}

func (ws *Set) wakeTopic(topic string, read func() (*subjects.Outcome, error)) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	var outcome *subjects.Outcome
	if len(ws.byTopic[topic]) > 0 && read != nil {
		outcome, _ = read() // without it, the waiter reads for itself
	}
	for _, w := range ws.byTopic[topic] {
		if outcome != nil {
			w.outcome.Store(outcome)
		}
		w.Wake()
	}
}

// WakeAll has every waiter read again. It spreads them over the given time, to avoid a burst of reads.
func (ws *Set) WakeAll(ctx context.Context, over time.Duration) {
	const steps = 10
	ws.mu.Lock()
	topics := slices.Collect(maps.Keys(ws.byTopic))
	ws.mu.Unlock()
	for step := range steps {
		if over > 0 && !async.Tick(ctx, over/steps) {
			return
		}
		for i := step; i < len(topics); i += steps {
			ws.wakeTopic(topics[i], nil)
		}
	}
}
