package history

import (
	"slices"
	"time"
)

const (
	// QuietWithin is the time in which each urgent call of the quiet tenant must be answered.
	QuietWithin = 8 * time.Second
	// Recovery is how long those calls are still excused after a fault, and after the processes that were
	// killed are ready again. It covers an election and the lapse of a lease.
	Recovery = election
	// fewestJudged keeps a run from passing because faults excused nearly every call.
	fewestJudged = 40
)

// checkContainment wants the quiet tenant served whatever the hostile one does.
func (c *checker) checkContainment() {
	if len(c.Rules.Attacks) == 0 {
		return
	}
	for _, job := range c.Jobs {
		if job.Tenant == c.Rules.Quiet && !c.excused(job) {
			c.checkQuietCall(job)
		}
	}
	if c.verdict.QuietCalls < fewestJudged {
		c.find(Untested, "%d of the quiet tenant's calls were outside the faults, and %d are needed", c.verdict.QuietCalls, fewestJudged)
	}
	for _, attack := range c.Rules.Attacks {
		if !slices.ContainsFunc(c.Jobs, func(job *Job) bool { return job.Attack == attack && c.calledAfterFaults(job) }) {
			c.find(Untested, "no job of the attack %q reached the provider after the faults", attack)
		}
	}
}

func (c *checker) checkQuietCall(job *Job) {
	c.verdict.QuietCalls++
	if c.answer(job) == nil {
		c.find(QuietHarmed, "%s was sent at %v and not answered: %+v", job, job.Sent, job.Refusals)
		return
	}
	took := job.Answered - job.Sent
	c.verdict.SlowestQuietCall = max(c.verdict.SlowestQuietCall, took)
	if took > QuietWithin {
		c.find(QuietHarmed, "%s was sent at %v and answered after %v", job, job.Sent, took)
	}
}

// excused reports whether a fault or its recovery fell within the time that a call has. No call needs
// the database or the recorder, so their faults excuse none.
func (c *checker) excused(job *Job) bool {
	return slices.ContainsFunc(c.Faults, func(f Fault) bool {
		matters := f.Role != Postgres && f.Role != Recorder
		return matters && f.Start <= job.Sent+QuietWithin && job.Sent <= max(f.End, c.Ready)+Recovery
	})
}

func (c *checker) calledAfterFaults(job *Job) bool {
	return slices.ContainsFunc(c.calls[job.Name], func(call *Call) bool { return call.Start >= c.End })
}
