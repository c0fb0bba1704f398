package held

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// bookingLinger lets the calls that end at about the same time share one write. One that has a queue
	// message waits only queuedLinger, since that counts against max_queued until the call is booked.
	bookingLinger = 50 * time.Millisecond
	queuedLinger  = 10 * time.Millisecond
	// maxUnbooked is more than end during a NATS election. Past it, new calls are refused.
	maxUnbooked  = 50_000
	bookingRetry = 250 * time.Millisecond
)

// booker books ended calls, and only then lets go of what else could: the worker and the queue message.
type booker struct {
	hub   *Hub
	timer *time.Timer
	limit int

	mu      sync.Mutex
	pending []*Call
	// due is when the pending calls are to be booked.
	due time.Time
}

func newBooker(hub *Hub) *booker {
	b := &booker{hub: hub, timer: time.NewTimer(time.Hour), limit: maxUnbooked}
	b.timer.Stop()
	return b
}

// add takes an ended call, whose lock must be held.
func (b *booker) add(c *Call) {
	if c.refused { // there is nothing to book
		b.letGo(c)
		return
	}
	linger := bookingLinger
	if c.seq != 0 {
		linger = queuedLinger
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if due := time.Now().Add(linger); len(b.pending) == 0 || due.Before(b.due) {
		b.due = due
		b.timer.Reset(linger)
	}
	b.pending = append(b.pending, c)
}

func (b *booker) overwhelmed() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.pending) >= b.limit
}

func (b *booker) run() {
	for {
		select {
		case <-b.timer.C:
			b.book()
		case <-b.hub.ctx.Done():
			return
		}
	}
}

func (b *booker) book() {
	b.mu.Lock()
	calls := b.pending
	b.pending = nil
	b.mu.Unlock()

	// An ended call no longer changes, but for what its caller has read.
	events := make([]subjects.UsageEvent, len(calls))
	for i, c := range calls {
		events[i] = c.ending.Event(&c.job.Label)
	}
	for b.hub.Jobs.Book(b.hub.ctx, events...) != nil {
		if !async.Sleep(b.hub.ctx, bookingRetry) {
			return
		}
	}
	b.release(calls)
}

func (b *booker) release(calls []*Call) {
	booked := map[string][]string{}
	for _, c := range calls {
		b.hub.Jobs.Ended(&c.job.Label, c.ending)
		if c.attempt.finished {
			booked[c.attempt.worker] = append(booked[c.attempt.worker], c.attempt.call)
		}
		b.letGo(c)
	}
	for worker, ids := range booked {
		for some := range slices.Chunk(ids, 10_000) {
			b.hub.Bus.Notify(worker, subjects.Notice{Booked: some})
		}
	}
}

// letGo removes what a call has left in NATS, and then forgets it.
func (b *booker) letGo(c *Call) {
	if c.job.Blob == "" && (c.attempt.finished || c.seq == 0) {
		b.hub.forget(c.job.ID)
		return
	}
	go func() {
		// What stays after a failure here is turned away by the check, or swept by the keeper.
		if !c.attempt.finished {
			_ = b.hub.Bus.Dequeue(b.hub.ctx, c.seq)
		}
		_ = b.hub.Bus.DeleteBlob(b.hub.ctx, c.job.Blob)
		b.hub.forget(c.job.ID)
	}()
}
