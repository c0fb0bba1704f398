package history

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
)

// checkOutcome wants one stored outcome for an accepted job, and the same one wherever it was seen.
func (c *checker) checkOutcome(job *Job) {
	if job.Accepted == 0 {
		return
	}
	c.verdict.KeptJobs++
	outcome, stored := c.outcome(job)
	if !stored {
		c.find(Lost, "%s was accepted at %v and has no outcome", job, job.Accepted)
		return
	}
	// A line's id comes with its batch's output. If that never came, checkWaits finds it.
	unnamed := job.Kind == BatchLine && job.Unfinished != ""
	if all := c.outcomes[job.Name]; len(all) > 1 || outcome.ID != job.ID && !unnamed {
		c.find(DoubleOutcome, "%s has the outcomes %v", job, all)
	}
	// Only the broken model fails a job often enough to end it.
	failedByModel := outcome.Status == api.Failed && job.Attack == BrokenModel && len(c.calls[job.Name]) > 0
	if outcome.Status != api.Succeeded && !failedByModel && !c.outOfBudget(job) && (outcome.Status != api.Cancelled || job.Cancelled == 0) {
		c.find(WrongOutcome, "%s ended as %s", job, outcome.Status)
	}
	seen := []api.JobStatus{}
	for _, wait := range job.Waits {
		seen = append(seen, wait.Signal, wait.Read)
	}
	for _, event := range c.feed[job.Name] {
		seen = append(seen, event.Status)
	}
	if slices.ContainsFunc(seen, func(status api.JobStatus) bool { return status.Ended() && status != outcome.Status }) {
		c.find(DoubleOutcome, "%s is stored as %s and was seen as %v", job, outcome.Status, seen)
	}
	if events := c.feed[job.Name]; len(events) != 1 {
		c.find(FeedGap, "%s came %d times in the feed", job, len(events))
	}
}

// checkWaits wants every waiter woken, and none before the outcome can be read.
func (c *checker) checkWaits(job *Job) {
	if _, stored := c.outcome(job); stored && job.Unfinished != "" {
		c.find(HangingWaiter, "%s has ended, and its client still waited for %s", job, job.Unfinished)
	} else if job.Accepted == 0 && job.Unfinished != "" {
		c.find(HangingWaiter, "%s still waited for %s", job, job.Unfinished)
	}
	for _, wait := range job.Waits {
		due := wait.Due
		if events := c.feed[job.Name]; due == 0 && len(events) > 0 {
			due = events[0].At
		}
		switch {
		case wait.Signal == "" && due != 0 && due <= wait.Start:
			c.find(HangingWaiter, "%s reached %s by %v, and a wait from %v timed out", job, wait.Topic, due, wait.Start)
		case wait.Signal != "" && wait.Topic == api.AIReady && (!wait.Signal.Ended() || wait.Read != "" && !wait.Read.Ended()):
			c.find(EarlySignal, "%s was signalled as %s and then read as %s", job, wait.Signal, wait.Read)
		case wait.Topic == api.CoreReady && wait.Signal == api.Waiting:
			c.find(EarlySignal, "%s was signalled as %s while it waited for inputs", job, wait.Topic)
		}
	}
}
