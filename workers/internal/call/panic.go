package call

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

var errPanicked = errors.New("a goroutine of the call panicked")

// Recover must be deferred. If there is a panic, it logs it, counts it and calls then.
func (r *Runner) Recover(then func()) {
	if value := recover(); value != nil {
		r.node.ReportPanic(value)
		then()
	}
}

// Fail ends the job of a message whose hand-over panicked.
func (r *Runner) Fail(message *Message, from Dispatcher) {
	var job *subjects.Job
	func() {
		defer r.Recover(func() {})
		job, _ = message.Job()
	}()
	if job == nil { // there is no id to store an outcome under
		from.Remove(message)
		return
	}
	c := r.Open(job, message, nil, from)
	go func() {
		defer c.closeOnceBooked()
		defer c.keepLease()()
		c.failAfterPanic()
	}()
}

// failAfterPanic ends the job, since another try would panic again.
func (c *Call) failAfterPanic() {
	// If this panics too, the job stays queued until it expires or a mended worker takes it.
	defer c.runner.Recover(func() { c.handBack(c.node.Lease()) })
	if c.spent != nil {
		c.permit = nil
		c.spent.Finish(c.job, wire.Usage{})
	}
	c.giveUpTurn()
	owned := c.claimed.Load() || c.claim()
	if !owned {
		return
	}
	c.node.Log.Error("failing a job after a panic", "job", c.job.ID)
	now := time.Now()
	next := lifecycle.Next(c.job, lifecycle.Panicked{}, c.cfg.Retry, now)
	c.owner.end(lifecycle.Ending(c.cfg.Config, c.job, next.Why, !c.startedAt.IsZero(), now), nil)
}
