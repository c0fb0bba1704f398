package held

import (
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// lastWords is how long a worker that is told to stop has to say what its call used.
const lastWords = time.Second

type phase int

const (
	// offered counts as running: a worker that takes an offer says nothing until it has an answer.
	offered phase = iota
	running
	queued
	// delayed is the wait before a retry of a job that has no queue message to wait in.
	delayed
	ended
)

// Call is one held job.
type Call struct {
	hub     *Hub
	changed chan struct{}
	// noted is closed once the journal has the call.
	noted <-chan struct{}
	timer *time.Timer

	mu    sync.Mutex
	job   subjects.Job
	phase phase
	// accepted is set once the job has run or been queued. Before that it can be refused.
	accepted, refused bool
	// seq is its queue message, if it has one.
	seq uint64
	// heardAt is the last sign of life of its worker or its message, and notBefore the end of a retry's delay.
	heardAt, notBefore time.Time
	// unsure counts the looks for its message that NATS did not answer, in a row.
	unsure  int
	attempt attempt
	// stopping is why its worker was told to stop.
	stopping *api.Refusal
	ending   *subjects.Ending
}

// attempt is what has come from the call that is, or last was, the valid one.
type attempt struct {
	worker, call string
	frames       int
	opening      *subjects.Ending
	// unread is the part of the answer that the caller has not taken.
	unread   []byte
	midEvent bool
	// These count bytes: received, taken by the caller, and reported to the worker as taken.
	received, read, reported int64
	// finished is set once the worker's last frame has come.
	finished bool
}

// Update is what has happened to a job since the last one was taken.
type Update struct {
	// Opening is set from the start of a stream on.
	Opening *subjects.Ending
	// Data is the next part of a stream, or all of a whole answer.
	Data []byte
	// MidEvent is set while the stream stands within an event.
	MidEvent bool
	Ending   *subjects.Ending
}

func newCall(hub *Hub, job subjects.Job) *Call {
	return &Call{hub: hub, job: job, changed: make(chan struct{}, 1), heardAt: time.Now()}
}

func (c *Call) offer(job *subjects.Job) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.noted = c.hub.journal.note(c.ifEdgeDies())
	c.timer = time.AfterFunc(time.Until(c.nextDeadline()), c.tick)
	if err := c.hub.Bus.Offer(job); err != nil {
		c.enqueue() // that waits out a reconnect
	}
}

// Changed signals that Poll may have news.
func (c *Call) Changed() <-chan struct{} { return c.changed }

// Poll takes what has come.
func (c *Call) Poll() (Update, error) {
	update := c.take()
	if update.Opening != nil || update.Ending != nil && update.Ending.Response != nil {
		<-c.noted // else a crash could leave an answer unbooked
	}
	return update, nil
}

func (c *Call) take() Update {
	c.mu.Lock()
	defer c.mu.Unlock()
	a := &c.attempt
	update := Update{Ending: c.ending, MidEvent: a.midEvent}
	if c.streamed() {
		update.Opening = a.opening
	}
	if c.streamed() || c.ending != nil && c.ending.Response != nil {
		update.Data, a.unread = a.unread, nil
		c.noteRead(a.received)
	}
	return update
}

func (c *Call) streamed() bool { return c.attempt.opening != nil && c.attempt.received > 0 }

func (c *Call) noteRead(read int64) {
	a := &c.attempt
	if a.read = read; read-a.reported >= subjects.FrameWindow/4 && !a.finished {
		a.reported = read
		c.hub.Bus.Notify(a.worker, subjects.Notice{Call: a.call, Read: read})
	}
}

// Close says that the caller is done. If the job is not, that cancels it.
func (c *Call) Close() { c.cancel(nil) }

func (c *Call) cancel(why *api.Refusal) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.phase == ended {
		return
	}
	if why == nil {
		why = lifecycle.ErrCancelled
	}
	c.stop(why)
}

// stop ends the job. If a worker has it, that gets a moment to report the call's usage.
func (c *Call) stop(why *api.Refusal) {
	switch {
	case c.phase == ended || c.stopping != nil:
	case c.inCall():
		c.stopping, c.heardAt = why, time.Now()
		c.hub.Bus.Abort(c.job.ID, c.job.Leg)
		c.rearm()
	default:
		c.finish(lifecycle.Ending(c.hub.Settings.Current(), &c.job, why, false, time.Now()))
	}
}

func (c *Call) inCall() bool { return c.phase == offered || c.phase == running }

// cutShort is the ending of a job whose worker did not report, with its tokens estimated.
func (c *Call) cutShort(why *api.Refusal) subjects.Ending {
	const streamBytesPerToken = 200 // an event of about that size carries about one
	ending := lifecycle.Ending(c.hub.Settings.Current(), &c.job, why, true, time.Now())
	if c.streamed() {
		ending.Usage.OutputTokens = 1 + c.attempt.received/streamBytesPerToken
		lifecycle.Price(c.hub.Settings.Current(), &ending)
	}
	return ending
}

// ifEdgeDies is what a keeper would have to book for the call.
func (c *Call) ifEdgeDies() subjects.UsageEvent {
	ending := c.ending
	if ending == nil {
		ending = new(c.cutShort(edgeDied))
	}
	return ending.Event(&c.job.Label)
}

var edgeDied = lifecycle.ErrCancelled

func (c *Call) finish(ending subjects.Ending) {
	c.phase, c.ending, c.job.Body = ended, &ending, nil
	c.hub.open.Add(-1)
	c.timer.Stop()
	c.hub.booker.add(c)
	async.Notify(c.changed)
}
