package edge

import (
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// recheckEvery bounds how long a signal that was lost between two NATS servers delays a waiter.
const recheckEvery = 10 * time.Second

// waiters wakes those who wait for a job, or for any of a tenant's, from one subscription.
// A waiter is added first and reads the state second, so no signal falls in between.
type waiters struct {
	limit int

	mu      sync.Mutex
	count   int
	byTopic map[string][]*waiter
}

type waiter struct {
	of    *waiters
	topic string
	woken chan struct{}
	// parked is the connection of a long-poll.
	parked *hangup.Conn
	// outcome saves a read once the signal has brought it.
	outcome atomic.Pointer[subjects.Outcome]
}

// feedTopic is that of all a tenant's jobs, or everyone's if it is empty.
func feedTopic(tenant string) string { return "feed " + tenant }

func watchOutcomes(ctx context.Context, env role.Env) (*waiters, error) {
	ws := &waiters{limit: env.Settings.Current().Jobs.MaxWaiters, byTopic: map[string][]*waiter{}}
	stopOutcomes, err := env.Bus.OnOutcome(ws.ended)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stopOutcomes)
	stopReady, err := env.Bus.OnReady(func(id string) { ws.wakeTopic(id, nil) })
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, stopReady)
	env.Bus.OnReconnect(func() { ws.wakeAll(ctx, 0) })
	go func() {
		for ctx.Err() == nil {
			ws.wakeAll(ctx, recheckEvery)
		}
	}()
	env.Metrics.Gauge("sluice_waiters", "Long-polls and readers of kept jobs on this edge.", func() int {
		ws.mu.Lock()
		defer ws.mu.Unlock()
		return ws.count
	})
	return ws, nil
}

func (ws *waiters) add(topic string, parked *hangup.Conn) (*waiter, error) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.count >= ws.limit {
		return nil, api.TooManyWaiters.Refuse("this edge has jobs.max_waiters waiters, %d; try again shortly", ws.limit)
	}
	w := &waiter{of: ws, topic: topic, parked: parked, woken: make(chan struct{}, 1)}
	ws.count++
	ws.byTopic[topic] = append(ws.byTopic[topic], w)
	return w, nil
}

func (w *waiter) remove() {
	ws := w.of
	ws.mu.Lock()
	defer ws.mu.Unlock()
	all := ws.byTopic[w.topic]
	i := slices.Index(all, w)
	if i < 0 {
		return
	}
	ws.count--
	if ws.byTopic[w.topic] = slices.Delete(all, i, i+1); len(all) == 1 {
		delete(ws.byTopic, w.topic)
	}
}

func (w *waiter) wake() {
	if async.Notify(w.woken); w.parked != nil {
		w.parked.Interrupt()
	}
}

func (ws *waiters) ended(id, tenant string, read func() (*subjects.Outcome, error)) {
	ws.wakeTopic(id, read)
	ws.wakeTopic(feedTopic(tenant), nil)
	ws.wakeTopic(feedTopic(""), nil)
}

func (ws *waiters) wakeTopic(topic string, read func() (*subjects.Outcome, error)) {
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
		w.wake()
	}
}

// wakeAll has every waiter read again. It takes that long over it, so that they do not all at once.
func (ws *waiters) wakeAll(ctx context.Context, over time.Duration) {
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

// outcomeFor returns the outcome of the waiter's job, or nil if it has none yet.
func (e *Edge) outcomeFor(w *waiter, job *subjects.Label) (*subjects.Outcome, error) {
	if outcome := w.outcome.Load(); outcome != nil {
		return outcome, nil
	}
	outcome, err := e.Bus.Outcome(e.living, job.ID, job.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, nil
	}
	return outcome, err
}
