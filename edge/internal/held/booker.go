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
	bookingRetry  = 250 * time.Millisecond
)

// booker books ended calls, and only then lets go of what else could: the worker and the queue message.
type booker struct {
	hub   *Hub
	timer *time.Timer

	mu      sync.Mutex
	pending []*Call
	// due is when the pending calls are to be booked.
	due time.Time
}

func newBooker(hub *Hub) *booker {
	b := &booker{hub: hub, timer: time.NewTimer(time.Hour)}
	b.timer.Stop()
	return b
}

// add takes an ended call, whose lock must be held.
func (b *booker) add(c *Call) {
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
	events := make([]subjects.UsageEvent, 0, len(calls))
	for _, c := range calls {
		if !c.refused {
			events = append(events, c.ending.Event(&c.job.Label))
		}
	}
	for b.hub.Desk.Book(b.hub.ctx, events...) != nil {
		if !async.Sleep(b.hub.ctx, bookingRetry) {
			return
		}
	}
	b.release(calls)
}

func (b *booker) release(calls []*Call) {
	booked := map[string][]string{}
	for _, c := range calls {
		if !c.refused {
			b.hub.Desk.Ended(&c.job.Label, c.ending)
		}
		if c.attempt.finished {
			booked[c.attempt.worker] = append(booked[c.attempt.worker], c.attempt.call)
		}
		if seq := c.seq; c.job.Blob == "" && (c.attempt.finished || seq == 0) {
			b.hub.forget(c.job.ID)
			continue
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
	for worker, ids := range booked {
		for some := range slices.Chunk(ids, 10_000) {
			b.hub.Bus.Notify(worker, subjects.Notice{Booked: some})
		}
	}
}
