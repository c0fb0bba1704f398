package history

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
)

// checkBooking wants one row for each job that has ended or has cost a call, and a true one.
func (c *checker) checkBooking(job *Job) {
	rows := c.rows[job.Name]
	outcome, ended := c.outcome(job)
	switch {
	case len(rows) > 1:
		c.find(WrongLedger, "%s is booked %d times", job, len(rows))
	case len(rows) == 0:
		if ended || job.Kind.IsHeld() && len(c.calls[job.Name]) > 0 {
			c.find(WrongLedger, "%s is not booked", job)
		}
	case job.Kind.IsHeld():
		c.checkTokens(job, rows[0])
	case rows[0].ID != outcome.ID || rows[0].Status != outcome.Status || rows[0].Provider != outcome.Provider:
		c.find(WrongLedger, "%s has the outcome %+v and is booked as %+v", job, outcome, rows[0])
	default:
		c.checkTokens(job, rows[0])
	}
}

func (c *checker) checkTokens(job *Job, row Row) {
	exact := func(call *Call) bool {
		return !call.Failed && !row.Estimated && call.Provider == row.Provider && call.Tokens == row.Amounts
	}
	answer := c.answer(job)
	switch {
	// A held call whose edge was taken for dead is booked as cut short, even if that edge comes back.
	case row.Status != api.Succeeded:
		if answer != nil && row.Input == 0 {
			c.find(WrongLedger, "%s got its answer and is booked with no tokens: %+v", job, row)
		}
	case !slices.ContainsFunc(c.calls[job.Name], exact), answer != nil && !job.Kind.IsHeld() && !exact(answer):
		c.find(WrongLedger, "%s is booked as %+v, which is not what its call used", job, row)
	}
}

func (c *checker) checkTotals() {
	known := groupBy(c.Jobs, func(job *Job) string { return job.Name })
	var sum Amounts
	for _, row := range c.Ledger {
		sum = Amounts{sum.Requests + row.Requests, sum.Input + row.Input, sum.Output + row.Output}
		if c.verdict.LedgerRows++; row.Estimated {
			c.verdict.EstimatedRows++
		}
		if row.HasText || known[row.Name] == nil {
			c.find(WrongLedger, "a row holds text, or is no job's: %+v", row)
		}
	}
	if sum != c.Reported {
		c.find(WrongLedger, "the rows add up to %+v and the report says %+v", sum, c.Reported)
	}
}
