package history

import (
	"cmp"
	"maps"
	"slices"
	"time"
)

const (
	// Some stretch of busyWindow must use busyShare of the contested quota. Faults may idle the rest.
	busyWindow = 2 * time.Second
	busyShare  = 0.8
	// shareTolerance is how far a tenant's calls may be off its share. A scheduler's memory dies with its worker.
	shareTolerance = 0.25
)

// checkLimits meters the calls as a strict provider would.
func (c *checker) checkLimits() {
	for provider, calls := range groupBy(c.Calls, func(call *Call) string { return call.Provider }) {
		limit := c.Rules.Limits[provider]
		burst := max(1, limit.PerSecond)
		allowance, last := burst, Time(0)
		var open []*Call
		for _, call := range calls {
			allowance, last = min(burst, allowance+(call.Start-last).Seconds()*limit.PerSecond), call.Start
			if allowance >= 1 {
				allowance--
			} else if limit.PerSecond > 0 {
				c.find(OverLimit, "%s was called at %v, above %g a second", provider, call.Start, limit.PerSecond)
			}
			open = append(slices.DeleteFunc(open, func(other *Call) bool { return other.End <= call.Start }), call)
			if limit.Concurrency > 0 && len(open) > limit.Concurrency {
				c.find(OverLimit, "%s had %d calls open at %v, above %d", provider, len(open), call.Start, limit.Concurrency)
			}
		}
	}
}

// turn is a backlog job's first call, and its place in its tenant's queue.
type turn struct {
	job   *Job
	place int
	at    Time
}

// checkContest judges how the contested quota was spent while all tenants had jobs waiting for it.
func (c *checker) checkContest() {
	backlog := slices.DeleteFunc(slices.Clone(c.Jobs), func(job *Job) bool { return job.Kind != Backlog })
	if len(backlog) == 0 {
		return
	}
	slices.SortStableFunc(backlog, func(a, b *Job) int { return cmp.Compare(a.Accepted, b.Accepted) })
	queues := groupBy(backlog, func(job *Job) string { return job.Tenant })
	var turns []turn
	until := c.End
	for _, queue := range queues {
		for place, job := range queue {
			if calls := c.calls[job.Name]; len(calls) > 0 {
				turns = append(turns, turn{job, place, calls[0].Start})
				if place == len(queue)-1 {
					until = min(until, calls[0].Start)
				}
			}
		}
	}
	turns = slices.DeleteFunc(turns, func(t turn) bool { return t.at > until })
	slices.SortFunc(turns, func(a, b turn) int { return cmp.Compare(a.at, b.at) })
	c.checkUse(turns)
	c.checkShares(turns, queues)
	c.checkOrder(turns)
}

func (c *checker) checkUse(turns []turn) {
	busiest, first := 0, 0
	for last, t := range turns {
		for t.at-turns[first].at > busyWindow {
			first++
		}
		busiest = max(busiest, last-first+1)
	}
	if room := c.Rules.Limits[c.Rules.Contested].PerSecond * busyWindow.Seconds(); float64(busiest) < busyShare*room {
		c.find(UnusedQuota, "%s had room for %g calls in %v and never got more than %d", c.Rules.Contested, room, busyWindow, busiest)
	}
}

func (c *checker) checkShares(turns []turn, queues map[string][]*Job) {
	tenants, weights := map[string]float64{}, 0.0
	for _, queue := range queues {
		priority := queue[0].Priority
		if tenants[priority]++; tenants[priority] == 1 {
			weights += c.Rules.Weights[priority]
		}
	}
	served := groupBy(turns, func(t turn) string { return t.job.Tenant })
	for _, tenant := range slices.Sorted(maps.Keys(queues)) {
		priority := queues[tenant][0].Priority
		due := float64(len(turns)) * c.Rules.Weights[priority] / weights / tenants[priority]
		// Each fault can cost a tenant a turn, which counts for much in a short run.
		margin := max(shareTolerance*due, float64(len(c.Faults)))
		if got := float64(len(served[tenant])); got < due-margin || got > due+margin {
			c.find(UnfairShare, "%s got %g of %d calls, and its share is %.0f", tenant, got, len(turns), due)
		}
	}
}

// checkOrder sees calls, not the pulls that are promised to be in order. Jobs that hold a slot at the
// same time may swap places, and a fault may hold back a job in every slot.
func (c *checker) checkOrder(turns []turn) {
	slots := c.Rules.Limits[c.Rules.Contested].Concurrency
	overtaken, furthest := 0, map[string]int{}
	for _, t := range turns {
		if furthest[t.job.Tenant]-t.place > slots {
			overtaken++
		}
		furthest[t.job.Tenant] = max(furthest[t.job.Tenant], t.place)
	}
	if overtaken > slots*len(c.Faults) {
		c.find(OutOfOrder, "%d of %d jobs were overtaken, with %d faults", overtaken, len(turns), len(c.Faults))
	}
}
