package held

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// bookingLinger lets calls that end at about the same time share one write. A call with a queue message
	// waits only queuedLinger, since the message counts against max_queued until the call is booked.
	bookingLinger = 50 * time.Millisecond
	queuedLinger  = 10 * time.Millisecond
	// maxUnbooked is more calls than end during a NATS election. Past it, new calls are refused.
	maxUnbooked  = 50_000
	bookingRetry = 250 * time.Millisecond
)

// booker books ended calls, and only then tells their workers and removes their queue messages. If the edge dies
// before that, those still lead to a booking.
type booker struct {
	hub   *Hub
	timer *time.Timer
	limit int

	mu      sync.Mutex
	pending []*Call
	due     time.Time // when the pending calls are to be booked
}

func (b *booker) add(c *Call, hasMessage bool) {
	linger := bookingLinger
	if hasMessage {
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

func (b *booker) full() bool {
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

	events := make([]subjects.UsageEvent, len(calls))
	for i, c := range calls {
		c.mu.Lock()
		events[i] = c.state.ending.Event(&c.state.job.Label)
		c.mu.Unlock()
	}
	for b.hub.Jobs.Book(b.hub.ctx, events...) != nil {
		if !async.Sleep(b.hub.ctx, bookingRetry) {
			return
		}
	}
	booked := map[string][]string{}
	for _, c := range calls {
		s := c.snapshot()
		b.hub.Jobs.Ended(&s.job.Label, s.ending)
		if s.attempt.finished {
			booked[s.attempt.worker] = append(booked[s.attempt.worker], s.attempt.call)
		}
		b.hub.cleanUp(&s)
	}
	for worker, ids := range booked {
		for some := range slices.Chunk(ids, 10_000) {
			b.hub.Bus.Notify(worker, subjects.Notice{Booked: some})
		}
	}
}
