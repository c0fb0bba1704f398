package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

// Remove takes a job's message out of the queue.
func (d *dispatcher) Remove(message *call.Message) {
	d.node.Warn("remove a queue message", message.Done(d.node.Running))
	d.backlog.finished(message.Lane, message.Seq, false)
}

// HandBack returns a job's message to the head of its lane, after a delay.
func (d *dispatcher) HandBack(message *call.Message, delay time.Duration) {
	message.Return(delay)
	lane := message.Lane // the timer must not keep the message's body in memory
	d.backlog.finished(lane, message.Seq, true)
	ready := func() {
		d.backlog.returned(lane)
		d.group.Wake(lane)
	}
	if delay == 0 {
		ready()
		return
	}
	const serverLag = 5 * time.Millisecond
	time.AfterFunc(delay+serverLag, ready)
}

// PassOn gives a permit that was not used to the next job, or returns it to the quota.
func (d *dispatcher) PassOn(permit *limiter.Permit) {
	permit.Unassign()
	if permit.Reusable() {
		select {
		case d.unused <- permit:
			return
		default:
		}
	}
	permit.Return()
}
