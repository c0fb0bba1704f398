package history

import (
	"fmt"
	"slices"
	"time"
)

// Breach is a way to break a promise.
type Breach struct {
	Promise int
	Name    string
}

// The breaches, by the promises that docs/chaos.md lists.
var (
	Lost          = Breach{1, "lost"}
	DoubleOutcome = Breach{1, "two outcomes"}
	WrongOutcome  = Breach{1, "wrong outcome"}
	WrongAnswer   = Breach{2, "answer from no call"}
	WrongMember   = Breach{2, "wrong member named"}
	NeedlessCall  = Breach{2, "call without a reason"}
	CutStream     = Breach{2, "stream silently cut"}
	JoinedStream  = Breach{2, "streams joined"}
	OverLimit     = Breach{3, "over the limit"}
	UnusedQuota   = Breach{3, "quota left unused"}
	PoolUntested  = Breach{3, "too little went through the pool"}
	UnfairShare   = Breach{4, "unfair share"}
	OutOfOrder    = Breach{4, "out of order"}
	HangingWaiter = Breach{5, "hanging waiter"}
	EarlySignal   = Breach{5, "signal before its write"}
	FeedGap       = Breach{5, "feed missed or repeated"}
	MissedEvent   = Breach{5, "event missed"}
	WrongEvent    = Breach{5, "wrong event"}
	WrongLedger   = Breach{6, "wrong ledger"}
	Unbounded     = Breach{7, "bound not kept"}
	OverBudget    = Breach{7, "hard budget passed"}
	UnusedBudget  = Breach{7, "hard budget left unused"}
	NoReason      = Breach{7, "refused without a reason"}
	QuietHarmed   = Breach{8, "quiet tenant harmed"}
	Untested      = Breach{8, "too little was judged"}
)

// Finding is one breach.
type Finding struct {
	Breach
	Detail string
}

// Verdict is what the checker makes of a history.
type Verdict struct {
	Findings []Finding
	Figures
}

// Figures describe a run, whether or not it kept the promises.
type Figures struct {
	KeptJobs, HeldCalls, Streams, Resumes, Faults int
	// HeldFailures are held calls that got an error or lost their connection, but for the hostile tenant's and for 402s.
	HeldFailures int
	// RepeatedCalls followed a call of the same job that the provider had not failed.
	RepeatedCalls             int
	LedgerRows, EstimatedRows int
	// LongestStall is the longest time under load in which no kept job ended.
	LongestStall time.Duration
	// QuietCalls are those of the quiet tenant that no fault excused.
	QuietCalls       int
	SlowestQuietCall time.Duration
	// PooledAnswers are the jobs of the pool whose whole answer was read.
	PooledAnswers int
	// BilledLines are those of remote batches.
	BilledLines int
	// BudgetUsed is the part of the hard budget that its tenant's answers cost; over several runs, the largest.
	BudgetUsed float64
	// Events are those of job.ended that the webhook accepted, and RepeatedEvents the further times that it did.
	Events, RepeatedEvents int
}

// Count is the number of findings of these kinds.
func (v *Verdict) Count(kinds ...Breach) (count int) {
	for _, finding := range v.Findings {
		if slices.Contains(kinds, finding.Breach) {
			count++
		}
	}
	return count
}

// Add takes in another run's verdict.
func (v *Verdict) Add(other Verdict) {
	v.Findings = append(v.Findings, other.Findings...)
	v.KeptJobs += other.KeptJobs
	v.HeldCalls += other.HeldCalls
	v.Streams += other.Streams
	v.Resumes += other.Resumes
	v.Faults += other.Faults
	v.HeldFailures += other.HeldFailures
	v.RepeatedCalls += other.RepeatedCalls
	v.LedgerRows += other.LedgerRows
	v.EstimatedRows += other.EstimatedRows
	v.LongestStall = max(v.LongestStall, other.LongestStall)
	v.QuietCalls += other.QuietCalls
	v.PooledAnswers += other.PooledAnswers
	v.BilledLines += other.BilledLines
	v.BudgetUsed = max(v.BudgetUsed, other.BudgetUsed)
	v.Events += other.Events
	v.RepeatedEvents += other.RepeatedEvents
	v.SlowestQuietCall = max(v.SlowestQuietCall, other.SlowestQuietCall)
}

// checker indexes a history by the jobs' names.
type checker struct {
	*History
	verdict  Verdict
	calls    map[string][]*Call
	outcomes map[string][]Outcome
	feed     map[string][]Outcome
	rows     map[string][]Row
}

// Check judges a history.
func Check(h *History) Verdict {
	nameOf := func(o Outcome) string { return o.Name }
	c := &checker{
		History:  h,
		calls:    groupBy(h.Calls, func(call *Call) string { return call.Job }),
		outcomes: groupBy(h.Outcomes, nameOf),
		feed:     groupBy(h.Feed, nameOf),
		rows:     groupBy(h.Ledger, func(row Row) string { return row.Name }),
	}
	for _, job := range h.Jobs {
		c.checkOutcome(job)
		c.checkReadings(job)
		c.checkCalls(job)
		c.checkWaits(job)
		c.checkBooking(job)
		c.checkRefusals(job)
	}
	c.checkLimits()
	c.checkContest()
	c.checkTotals()
	c.checkBounds()
	c.checkContainment()
	c.checkPool()
	c.checkTier()
	c.checkBudget()
	c.checkWebhooks()
	c.verdict.Faults, c.verdict.LongestStall = len(h.Faults), c.longestStall()
	return c.verdict
}

func (c *checker) find(breach Breach, format string, args ...any) {
	c.verdict.Findings = append(c.verdict.Findings, Finding{breach, fmt.Sprintf(format, args...)})
}

// outcome is the job's first stored one.
func (c *checker) outcome(job *Job) (Outcome, bool) {
	if stored := c.outcomes[job.Name]; len(stored) > 0 {
		return stored[0], true
	}
	return Outcome{}, false
}

func (c *checker) longestStall() time.Duration {
	longest, last := time.Duration(0), c.Start
	for _, outcome := range c.Outcomes {
		if longest, last = max(longest, outcome.At-last), max(last, outcome.At); last > c.End {
			break
		}
	}
	return max(longest, c.End-last)
}

func (j *Job) String() string { return fmt.Sprintf("%s (%s, %s)", j.Name, j.Kind, j.ID) }

func groupBy[T any, K comparable](all []T, key func(T) K) map[K][]T {
	groups := map[K][]T{}
	for _, one := range all {
		groups[key(one)] = append(groups[key(one)], one)
	}
	return groups
}
