// Package held runs the jobs whose callers keep their connection open.
//
// Such a job lives no longer than its edge, so the edge is its record: it says which call is the valid
// one, moves the job to its next target, ends it when its caller leaves or its time is up, and books it.
// A job is first offered to a worker, who takes it only if nothing would have to wait for it. Otherwise
// it joins the queue like any other.
package held

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// Hub holds one edge's calls.
type Hub struct {
	role.Env
	id string
	// ctx ends when the hub is closed.
	ctx           context.Context
	stop          context.CancelFunc
	stopListening func()
	background    sync.WaitGroup
	journal       *journal
	booker        *booker
	// open counts the calls that have not ended.
	open atomic.Int64

	mu sync.Mutex
	// calls has each job from its start until it is booked.
	calls map[string]*Call
	// unsettled counts the same calls, for Close to wait on.
	unsettled sync.WaitGroup
}

// NewHub starts listening for workers' frames.
func NewHub(env role.Env) (*Hub, error) {
	h := &Hub{Env: env, id: subjects.NewID("edge"), calls: map[string]*Call{}}
	h.journal, h.booker = &journal{hub: h, wake: make(chan struct{}, 1)}, newBooker(h)
	var err error
	if h.stopListening, err = env.Bus.ListenAsEdge(h.id, h.receive); err != nil {
		return nil, err
	}
	h.ctx, h.stop = context.WithCancel(context.Background())
	h.background.Go(h.journal.run)
	h.background.Go(h.booker.run)
	env.Metrics.Gauge("sluice_held_calls", "Calls whose connection this edge holds.", func() int { return int(h.open.Load()) })
	return h, nil
}

// Start sets a job going. The Call must be closed.
func (h *Hub) Start(ctx context.Context, job *subjects.Job) (*Call, error) {
	if h.booker.overwhelmed() {
		return nil, subjects.ErrUnavailable
	}
	job.Edge = h.id
	if err := h.Bus.OffloadBody(ctx, subjects.Owner{ID: job.ID, Edge: h.id}, &job.Payload); err != nil {
		return nil, err
	}
	c := newCall(h, *job)
	h.unsettled.Add(1)
	h.open.Add(1)
	h.mu.Lock()
	h.calls[job.ID] = c
	h.mu.Unlock()
	c.offer(job)
	return c, nil
}

func (h *Hub) receive(frame *subjects.Frame) subjects.Ruling {
	h.mu.Lock()
	c := h.calls[frame.Job]
	h.mu.Unlock()
	if c == nil {
		return subjects.Ruling{Verdict: subjects.Gone}
	}
	return c.receive(frame)
}

func (h *Hub) forget(id string) {
	h.mu.Lock()
	delete(h.calls, id)
	h.mu.Unlock()
	h.unsettled.Done()
}

func (h *Hub) all() []*Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.calls))
}

// EndAll ends every call that is still going on.
func (h *Hub) EndAll(why *api.Refusal) {
	for _, c := range h.all() {
		c.cancel(why)
	}
}

// Close waits, no longer than ctx lasts, until every call is booked. Start must not be called any more.
func (h *Hub) Close(ctx context.Context) {
	settled := make(chan struct{})
	go func() {
		h.unsettled.Wait()
		close(settled)
	}()
	select {
	case <-settled:
		h.stop()
		h.background.Wait()
		_ = h.Bus.TrimJournal(ctx, h.id, 0) // else a keeper books its calls again, to no effect
	case <-ctx.Done():
		h.stop()
		h.background.Wait()
	}
	h.stopListening()
}
