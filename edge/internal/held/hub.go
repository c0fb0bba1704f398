// Package held runs the jobs whose callers keep their connection open.
//
// Such a job lives no longer than its edge, so its state is in the edge's memory. The edge says which call
// is the valid one, moves the job to its next target, ends it when its caller leaves or its time is up, and books it.
// A job is first offered to a worker, who takes it only if nothing would have to wait for it. Otherwise
// it joins the queue like any other.
//
// The state's step method makes every decision, and does no I/O. Call does that.
package held

import (
	"context"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// Hub holds one edge's calls.
type Hub struct {
	role.Env
	id            string
	ctx           context.Context // ends when the hub is closed
	stop          context.CancelFunc
	stopListening func()
	background    sync.WaitGroup
	journal       *journal
	booker        *booker
	open          atomic.Int64  // counts the calls that have not ended
	largeReads    chan struct{} // has a place for each read of a large queue message

	mu       sync.Mutex
	calls    map[string]*Call // each job, from its start until it is booked
	unbooked sync.WaitGroup   // counts the same calls, for Close to wait on
	stopping *api.Refusal     // the reason given to EndAll
}

// NewHub starts listening for workers' frames.
func NewHub(env role.Env) (*Hub, error) {
	h := &Hub{Env: env, id: subjects.NewID("edge"), calls: map[string]*Call{}, largeReads: make(chan struct{}, maxLargeReads)}
	h.journal = newJournal(h)
	h.booker = &booker{hub: h, timer: time.NewTimer(bookingLinger), limit: maxUnbooked}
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

// Start offers a job to the workers, under the configuration that its request began with. The Call must be closed.
func (h *Hub) Start(ctx context.Context, cfg *config.Config, record *subjects.Record) (*Call, error) {
	if h.booker.full() {
		return nil, subjects.ErrUnavailable
	}
	record.Edge, record.Bundles = h.id, true
	body := h.Memory.Claim(memory.Holding, record.Tenant)
	if err := h.holdBody(ctx, record, body); err != nil {
		return nil, err
	}
	c, first := h.register(cfg, record)
	c.keep(body)
	c.handle(first)
	return c, nil
}

// register returns a new call and its first event. EndAll can reach the call before that event does.
func (h *Hub) register(cfg *config.Config, record *subjects.Record) (*Call, event) {
	c := &Call{hub: h, model: record.Model, noFallback: record.NoFallback, changed: make(chan struct{}, 1)}
	c.state.cfg, c.state.job = cfg, record.Job
	h.unbooked.Add(1)
	h.open.Add(1)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.calls[record.ID] = c
	if h.stopping != nil {
		return c, event{kind: stopRequested, why: h.stopping}
	}
	return c, event{kind: started}
}

func (h *Hub) receive(frame *subjects.Frame) subjects.Ruling {
	h.mu.Lock()
	c := h.calls[frame.Job]
	h.mu.Unlock()
	if c == nil {
		return gone
	}
	return c.handle(event{kind: frameReceived, frame: frame})
}

// cleanUp removes what an ended call has left in NATS, and then forgets the call.
func (h *Hub) cleanUp(s *state) {
	id, seq, blob := s.job.ID, s.seq, s.job.Blob
	if s.attempt.finished {
		seq = 0 // a worker that finished removes the queue message itself
	}
	if blob == "" && seq == 0 {
		h.forget(id)
		return
	}
	go func() {
		// After a failure here, the message fails its check and the keeper sweeps the blob.
		_ = h.Bus.DequeueJob(h.ctx, id, seq)
		_ = h.Bus.DeleteBlob(h.ctx, blob)
		h.forget(id)
	}()
}

func (h *Hub) forget(id string) {
	h.mu.Lock()
	delete(h.calls, id)
	h.mu.Unlock()
	h.unbooked.Done()
}

func (h *Hub) all() []*Call {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.Collect(maps.Values(h.calls))
}

// EndAll ends every call that is still going on, and any that starts later.
func (h *Hub) EndAll(why *api.Refusal) {
	h.mu.Lock()
	h.stopping = why
	h.mu.Unlock()
	for _, c := range h.all() {
		c.handle(event{kind: stopRequested, why: why})
	}
}

// Close waits, no longer than ctx lasts, until every call is booked. Start must not be called any more.
func (h *Hub) Close(ctx context.Context) {
	waiting, booked := context.WithCancel(ctx)
	go func() {
		h.unbooked.Wait()
		booked()
	}()
	<-waiting.Done()
	h.stop()
	h.background.Wait()
	if ctx.Err() == nil {
		_ = h.Bus.TrimJournal(ctx, h.id, 0) // otherwise a keeper books its calls again, to no effect
	}
	h.stopListening()
}
