package held

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// enqueue publishes the job as it stands. Only a job that was not accepted yet can find the queue full.
func (c *Call) enqueue() {
	c.phase, c.heardAt, c.attempt = queued, time.Now(), attempt{}
	c.rearm()
	job, publish := c.job, c.hub.Bus.Enqueue
	if !c.accepted {
		publish = c.hub.Jobs.Enqueue
	}
	go func() {
		seq, err := publish(c.hub.ctx, &job)
		c.mu.Lock()
		defer c.mu.Unlock()
		switch current := c.phase != ended && c.job.Leg == job.Leg; {
		case err == nil && current:
			c.seq, c.accepted = seq, true
		case err == nil && !c.attempt.finished:
			c.dequeue(seq)
		case err != nil && current && c.phase == queued:
			ending := lifecycle.Ending(c.hub.Settings.Current(), &c.job, jobs.Explain(err), false, time.Now())
			c.refused = !c.accepted
			c.finish(ending)
		}
	}()
}

// dequeue removes a stale message. If that fails, the check turns it away.
func (c *Call) dequeue(seq uint64) {
	if seq != 0 {
		go c.hub.Bus.Dequeue(c.hub.ctx, seq) //nolint:errcheck // see above
	}
}

// requeue starts a new leg, which makes the job's message and any call of it stale.
func (c *Call) requeue(next subjects.Progress, delay time.Duration) {
	c.dequeue(c.seq)
	next.Leg = c.job.Leg + 1
	c.job.Progress, c.seq, c.notBefore = next, 0, time.Now().Add(delay)
	if delay == 0 {
		c.enqueue()
		return
	}
	c.phase, c.attempt = delayed, attempt{}
	c.rearm()
}

func (c *Call) move() {
	c.hub.Metrics.Fallbacks.WithLabelValues(c.job.Current().Provider).Inc()
	c.requeue(c.job.Moved(time.Now().UTC()), 0)
}

func (c *Call) rearm() { c.timer.Reset(time.Until(c.nextDeadline())) }

func (c *Call) nextDeadline() time.Time {
	if c.stopping != nil {
		return c.heardAt.Add(lastWords)
	}
	next := c.heardAt.Add(c.hub.Settings.Current().Jobs.Lease)
	if c.phase == delayed {
		next = c.notBefore
	}
	if maxWait := c.job.MaxWaitEnds(); c.phase == queued && !maxWait.IsZero() && maxWait.Before(next) {
		next = maxWait
	}
	if c.job.ExpiresAt.Before(next) {
		next = c.job.ExpiresAt
	}
	return next
}

// tick acts on whichever deadline has passed.
func (c *Call) tick() {
	c.mu.Lock()
	defer c.mu.Unlock()
	now, maxWait := time.Now(), c.job.MaxWaitEnds()
	waitedTooLong := c.phase == queued && !maxWait.IsZero() && !now.Before(maxWait)
	switch {
	case c.phase == ended:
	case now.Before(c.nextDeadline()):
		c.rearm()
	case c.stopping != nil:
		c.finish(c.cutShort(c.stopping))
	case !now.Before(c.job.ExpiresAt):
		c.stop(lifecycle.Next(&subjects.Job{}, lifecycle.Expired{}, config.Retry{}, time.Time{}).Why)
	case waitedTooLong && c.job.HasNext():
		c.move()
	case waitedTooLong:
		c.stop(lifecycle.Next(&subjects.Job{}, lifecycle.WaitedTooLong{}, config.Retry{}, time.Time{}).Why)
	case c.phase == delayed:
		c.enqueue()
	case c.streamed():
		c.finish(c.cutShort(workerDied))
	case c.inCall() && c.seq == 0: // the offer was lost, or the worker who took it
		c.hub.Bus.Abort(c.job.ID, c.job.Leg)
		c.accepted = true
		c.requeue(c.job.Progress, 0)
	default:
		c.timer.Reset(c.hub.Settings.Current().Jobs.Lease / 3)
		go c.lookForMessage(c.seq)
	}
}

// lookForMessage makes sure that a job of which nothing has been heard for a lease is still queued.
// A worker that takes this edge for dead writes the job off and removes its message. The job is not queued
// again, since a keeper may have booked it by now, and the ledger would miss the call.
func (c *Call) lookForMessage(seq uint64) {
	if seq == 0 {
		return // it is being published
	}
	_, err := c.hub.Bus.Peek(c.hub.ctx, seq)
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case c.seq != seq || c.phase == ended || c.stopping != nil || c.streamed():
	case errors.Is(err, subjects.ErrNotFound):
		c.stop(jobs.Explain(subjects.ErrUnavailable))
	case err != nil:
		if c.unsure++; c.unsure > 1 {
			c.stop(jobs.Explain(err))
		}
	default:
		if c.unsure = 0; c.phase == queued {
			c.heardAt = time.Now()
		}
		if time.Until(c.nextDeadline()) > 0 {
			c.rearm()
		}
	}
}
