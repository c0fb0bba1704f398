package held

import (
	"cmp"
	"context"
	"slices"

	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// room is the memory that a call has claimed.
type room struct {
	// body is for the request, which is kept in case it must be queued again. answer is for a large whole answer.
	body, answer *memory.Claim
	// granted is the size of answer. stopWaiting is set while the call waits for more.
	granted     int64
	stopWaiting context.CancelFunc
	closed      bool
}

// holdBody leaves the request's body in memory if there is room to spare, and otherwise moves it to storage. So
// calls that wait in a queue never keep new ones from being read.
func (h *Hub) holdBody(ctx context.Context, record *subjects.Record, body *memory.Claim) error {
	owner := subjects.Owner{ID: record.ID, Edge: h.id}
	err := h.Bus.OffloadBody(ctx, owner, &record.Payload)
	if err != nil || body.Spare(int64(len(record.Body))) {
		return err
	}
	return h.Bus.StoreBody(ctx, owner, &record.Payload)
}

const (
	largeMessage  = 64 << 10
	maxLargeReads = 8
)

// turnToRead waits before a read of a queue message, which brings its body along. Calls that were queued together
// read at the same moment, and so many large replies would overflow the connection's buffer.
func (h *Hub) turnToRead(bodyBytes int) (done func()) {
	if bodyBytes <= largeMessage {
		return func() {}
	}
	h.largeReads <- struct{}{}
	return func() { <-h.largeReads }
}

func (c *Call) keep(body *memory.Claim) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room.body = body
	if c.state.phase == ended {
		body.Release()
	}
}

// mindRoom follows each step, with the lock held. Until there is room for a whole answer, the worker is not told
// that any of it was read, and so sends no more than a window.
func (c *Call) mindRoom(frame *subjects.Frame, do *actions) {
	r := &c.room
	if do.end || c.state.streamed() { // a stream that has begun is never tried again
		c.state.job.Body = nil
		r.body.Release()
	}
	if c.state.attempt.opening != nil {
		return
	}
	if frame != nil && frame.Kind == subjects.FrameData && len(do.data) > 0 && r.stopWaiting == nil && !r.closed {
		// Without a total, the buffer is copied as it grows.
		need := cmp.Or(frame.Total, 2*int64(c.state.cfg.Jobs.MaxBody))
		if need > max(r.granted, subjects.FrameWindow) {
			c.seekRoom(need, frame.Total)
		}
	}
	if r.stopWaiting != nil {
		do.reportRead, do.reply.Read = false, 0
	}
}

func (c *Call) seekRoom(need, total int64) {
	r := &c.room
	if r.answer == nil {
		r.answer = c.hub.Memory.Claim(memory.Answering, c.state.job.Tenant)
	}
	ctx, cancel := context.WithCancel(c.hub.ctx)
	r.stopWaiting = cancel
	go func() {
		defer cancel()
		err := r.answer.WaitBriefly(ctx, need)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch a := &c.state.attempt; {
		case r.closed:
			r.answer.Release()
		case err != nil: // stopWaiting stays set, so that no more of the answer comes
			c.run(event{kind: stopRequested, why: jobs.Explain(err)})
		default:
			r.granted, r.stopWaiting = need, nil
			c.unread.data = slices.Grow(c.unread.data, max(0, int(total)-len(c.unread.data)))
			if c.state.phase == running {
				c.hub.Bus.Notify(a.worker, subjects.Notice{Call: a.call, Read: a.read})
			}
		}
	}()
}

// dropAnswer lets go of the answer once the caller has taken it, or has left.
func (c *Call) dropAnswer() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.room.closed, c.unread = true, unread{}
	if c.room.stopWaiting != nil {
		c.room.stopWaiting()
	}
	c.room.answer.Release()
}
