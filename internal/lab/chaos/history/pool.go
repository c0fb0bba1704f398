package history

import (
	"slices"
	"time"
)

// headersWait is how long a held stream's headers wait for its first event. Later ones name no provider.
const headersWait = 15 * time.Second

// checkPool judges which members the pool's jobs are said to have run on. The members' quotas need no check of their
// own: checkLimits meters all calls to a provider together, however they came.
func (c *checker) checkPool() {
	pool := c.Rules.Pool
	if pool == nil {
		return
	}
	answered, members, metOutage := map[Kind]bool{}, map[string]bool{}, false
	for _, job := range c.Jobs {
		if !job.Pooled {
			continue
		}
		c.checkMember(job)
		for _, call := range c.calls[job.Name] {
			metOutage = metOutage || call.Failed && call.Provider == pool.Broken
			members[call.Provider] = true
		}
		if c.answer(job) != nil {
			answered[job.Kind] = true
			c.verdict.PooledAnswers++
		}
	}
	for _, member := range pool.Members {
		if !members[member] && member != pool.Overflow {
			c.find(PoolUntested, "no job of the pool reached %s", member)
		}
	}
	for _, kind := range []Kind{Held, HeldStream, Kept, KeptStream, BatchLine} {
		if !answered[kind] {
			c.find(PoolUntested, "the pool answered no job of the kind %q", kind)
		}
	}
	if !metOutage {
		c.find(PoolUntested, "%s failed no job of the pool", pool.Broken)
	}
}

// checkMember wants the member that answered named to the client and in the ledger. Unlike checkTokens, it also
// judges a row that is booked as cut short.
func (c *checker) checkMember(job *Job) {
	answer := c.answer(job)
	untold := job.Kind == BatchLine || job.Kind == HeldStream && job.Provider == "" && job.Began-job.Sent >= headersWait
	if answer != nil && !untold && job.Provider != answer.Provider {
		c.find(WrongMember, "%s was answered by %s, and its client was told %q", job, answer.Provider, job.Provider)
	}
	for _, row := range c.rows[job.Name] {
		answeredIt := func(call *Call) bool { return !call.Failed && call.Provider == row.Provider }
		switch {
		case row.Input > 0 && !slices.Contains(c.Rules.Pool.Members, row.Provider) && !c.memberUnknown(job, row):
			c.find(WrongLedger, "%s has tokens booked to no member: %+v", job, row)
		case answer != nil && !slices.ContainsFunc(c.calls[job.Name], answeredIt):
			c.find(WrongLedger, "%s was answered by %s and is booked as %+v", job, answer.Provider, row)
		}
	}
}

// memberUnknown reports whether the row may be an edge's estimate for a call that a fault cut off before any member
// was heard from.
func (c *checker) memberUnknown(job *Job, row Row) bool {
	heard := job.Provider != "" || slices.ContainsFunc(job.Readings, func(r Reading) bool { return r.Text != "" })
	return job.Kind.IsHeld() && row.Estimated && row.Output == 0 && !heard && c.disturbed(job, job.Sent, c.End)
}
