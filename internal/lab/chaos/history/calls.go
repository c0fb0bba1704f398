package history

import (
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
)

const (
	// transit bounds the way from a worker's last check to the provider, if no fault holds it up.
	transit = time.Second
	// election is how long after a fault of NATS a stream may be without a leader.
	election = 10 * time.Second
)

// checkReadings wants each text to come from one call of the job, and all of it unless the reader was told.
func (c *checker) checkReadings(job *Job) {
	streamed := job.Kind == HeldStream || job.Kind == KeptStream
	if streamed {
		c.verdict.Streams++
	}
	for _, reading := range job.Readings {
		c.verdict.Resumes += reading.Resumes
		source := c.source(job, reading.Text)
		whole := source != nil && source.Answer == reading.Text
		switch {
		case !streamed && !whole:
			c.find(WrongAnswer, "%s got %q", job, reading.Text)
		case source == nil && reading.Text != "":
			c.find(JoinedStream, "%s got %q", job, reading.Text)
		case reading.Ending == Closed || reading.Ending == Complete && !whole:
			c.find(CutStream, "%s got %q and no error", job, reading.Text)
		}
	}
	answer := c.answer(job)
	if job.Kind.IsHeld() {
		c.verdict.HeldCalls++
		if answer == nil && job.Attack == "" && !c.outOfBudget(job) {
			c.verdict.HeldFailures++
		}
		return
	}
	if answer != nil && slices.ContainsFunc(job.Readings, func(r Reading) bool { return r.Ending == Complete && r.Text != answer.Answer }) {
		c.find(DoubleOutcome, "%s gave two whole answers: %v", job, job.Readings)
	}
}

// source is a call of the job whose answer starts with the text.
func (c *checker) source(job *Job, text string) *Call {
	for _, call := range c.calls[job.Name] {
		if !call.Failed && strings.HasPrefix(call.Answer, text) {
			return call
		}
	}
	return nil
}

// answer is the call whose whole answer the client read last.
func (c *checker) answer(job *Job) *Call {
	for _, reading := range slices.Backward(job.Readings) {
		if reading.Ending == Complete {
			return c.source(job, reading.Text)
		}
	}
	return nil
}

// checkCalls wants a call behind every success, and a reason for each further one.
func (c *checker) checkCalls(job *Job) {
	calls := c.calls[job.Name]
	outcome, ended := c.outcome(job)
	if outcome.Status == api.Succeeded && c.source(job, "") == nil {
		c.find(WrongAnswer, "%s succeeded and no provider answered it", job)
	}
	for i, call := range calls {
		// A line runs when its provider likes, even if its job has ended.
		if ended && !c.isLine(call) && call.Start > outcome.At+transit && !c.workerFroze(outcome.At, call.Start) {
			c.find(NeedlessCall, "%s ended at %v and was called at %v", job, outcome.At, call.Start)
		}
		if i == 0 || calls[i-1].Failed {
			continue
		}
		if c.verdict.RepeatedCalls++; !c.disturbed(job, calls[i-1].Start, call.Start) {
			c.find(NeedlessCall, "%s was called at %v and again at %v, with no fault", job, calls[i-1].Start, call.Start)
		}
	}
}

// workerFroze reports whether a worker may have stood between its check and its call.
func (c *checker) workerFroze(from, to Time) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		stalls := f.Role == Worker && f.Action != Kill
		return stalls && f.Start <= from+transit && to <= f.End+transit
	})
}

// disturbed reports whether a fault in that time could have cost the job its worker or its lease.
func (c *checker) disturbed(job *Job, from, to Time) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		lasts := f.End + c.Rules.Lease
		if f.Role == NATS {
			lasts = f.End + election
		}
		matters := f.Role == Worker || f.Role == NATS || f.Role == Edge && job.Kind.IsHeld()
		return matters && f.Start <= to && from <= lasts
	})
}
