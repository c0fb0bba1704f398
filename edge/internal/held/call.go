package held

import (
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// Call is one held job, with all its attempts. It passes each event to step, and carries out the actions.
type Call struct {
	hub        *Hub
	model      string
	noFallback bool
	changed    chan struct{}

	mu    sync.Mutex
	state state
	// journaled is closed once the journal says that a call of the job may have started.
	journaled <-chan struct{}
	unread    unread
	timer     *time.Timer
	room      room
}

// Update is what has happened to a job since the last Poll.
type Update struct {
	Opening  *subjects.Ending // set from the start of a stream on
	Data     []byte           // the next part of a stream, or all of a whole answer
	MidEvent bool             // the stream stands within an event
	Ending   *subjects.Ending
}

// Changed signals that Poll may have news.
func (c *Call) Changed() <-chan struct{} { return c.changed }

// Poll takes what has come. The update's Data is valid until the next Poll.
func (c *Call) Poll() (Update, error) {
	c.mu.Lock()
	var do actions
	if len(c.unread.data) > 0 || c.state.phase == ended { // otherwise there is nothing to take
		do = c.run(event{kind: callerPolled})
	}
	update := Update{Ending: c.state.ending, MidEvent: c.state.attempt.midEvent}
	if c.state.streamed() {
		update.Opening = c.state.attempt.opening
	}
	if do.deliver {
		update.Data = c.unread.take()
	}
	journaled := c.journaled
	c.mu.Unlock()
	if do.deliver {
		c.hub.journal.await(journaled) // otherwise a crash could leave an answer unbooked, or booked with no tokens
	}
	return update, nil
}

// Close says that the caller is done. If the job is not, that cancels it.
func (c *Call) Close() {
	c.handle(event{kind: stopRequested, why: lifecycle.ErrCancelled})
	c.dropAnswer()
}

func (c *Call) handle(e event) subjects.Ruling {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.run(e).reply
}

func (c *Call) snapshot() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.state
}

// run takes one step, with the lock held. It never blocks, since one goroutine handles all of an edge's frames.
func (c *Call) run(e event) (do actions) {
	e.now = time.Now()
	e.ownLimit = e.kind == timerFired && c.hub.Jobs.Plans.WaitsFor(c.state.job.Tenant, e.now) != ""
	do = c.state.step(&e)
	h, s := c.hub, &c.state
	if do.discard {
		c.unread.data = nil
	}
	if len(do.data) > 0 {
		c.unread.add(do.data, e.frame.Lent)
	}
	c.mindRoom(e.frame, &do)
	if do.setTimer && c.timer == nil {
		c.timer = time.AfterFunc(s.timerAt.Sub(e.now), func() { c.handle(event{kind: timerFired}) })
	} else if do.setTimer {
		c.timer.Reset(s.timerAt.Sub(e.now))
	} else if do.end && c.timer != nil {
		c.timer.Stop()
	}
	if do.offer {
		c.journaled = h.journal.add(s.journalEntry(e.now))
		if h.Bus.Offer(&s.job) != nil { // publishing to the queue waits for a reconnect
			c.run(event{kind: frameReceived, frame: &subjects.Frame{Kind: subjects.FrameDeclined}})
		}
	}
	if do.rejournal && do.answerWaits {
		c.journaled = h.journal.add(s.journalEntry(e.now))
	} else if do.rejournal {
		h.journal.update(c)
	}
	if do.reportRead {
		h.Bus.Notify(s.attempt.worker, subjects.Notice{Call: s.attempt.call, Read: s.attempt.read})
	}
	if do.abort {
		h.Bus.Abort(s.job.ID, do.abortLeg)
	}
	if do.fellBackFrom != "" {
		h.Metrics.Fallbacks.WithLabelValues(do.fellBackFrom).Inc()
	}
	if do.tookOver {
		h.Metrics.Takeovers.Inc()
	}
	if do.dequeue != 0 {
		go h.Bus.DequeueJob(h.ctx, s.job.ID, do.dequeue) //nolint:errcheck // a stale message that stays fails its check
	}
	switch {
	case do.publish:
		go c.publish(s.job, s.accepted)
	case do.peek:
		go c.peek(s.job.ID, s.seq, len(s.job.Body))
	case do.reroute != nil:
		go c.reroute(s.job, event{kind: rerouted, leg: s.job.Leg, why: do.reroute})
	case do.book:
		h.open.Add(-1)
		h.booker.add(c, s.seq != 0)
	case do.end:
		h.open.Add(-1)
		h.cleanUp(s)
	}
	if do.wakeCaller {
		async.Notify(c.changed)
	}
	return do
}

// publish queues the job. Only a job that was not accepted yet can find the queue full.
func (c *Call) publish(job subjects.Job, accepted bool) {
	enqueue := c.hub.Jobs.Enqueue
	if accepted {
		enqueue = c.hub.Bus.Enqueue
	}
	seq, err := enqueue(c.hub.ctx, &job)
	c.handle(event{kind: published, leg: job.Leg, seq: seq, err: err})
}

func (c *Call) peek(id string, seq uint64, bodyBytes int) {
	defer c.hub.turnToRead(bodyBytes)()
	_, err := c.hub.Bus.PeekJob(c.hub.ctx, id, seq)
	c.handle(event{kind: peeked, seq: seq, err: err})
}

func (c *Call) reroute(job subjects.Job, result event) {
	record := subjects.Record{Job: job, Model: c.model, NoFallback: c.noFallback}
	result.route, result.err = c.hub.Jobs.Reroute(c.hub.ctx, &record, job.Current())
	c.handle(result)
}
