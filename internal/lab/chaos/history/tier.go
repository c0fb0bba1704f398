package history

import (
	"math"
	"slices"
)

// Tier names the providers on the batch tier, whose calls are the lines of remote batches.
type Tier struct {
	Providers []string
	// USDPerToken is what they bill.
	USDPerToken float64
}

// TierBooks is what Sluice reports of the batch tier after the run.
type TierBooks struct {
	CostUSD float64
	// Open counts the remote batches that it has not finished with.
	Open int
}

// The breaches of the promise that a line is paid for once.
var (
	PaidTwice    = Breach{11, "line paid for twice"}
	TierUntested = Breach{11, "too little went through the batch tier"}
)

func (c *checker) isLine(call *Call) bool {
	return c.Rules.Tier != nil && slices.Contains(c.Rules.Tier.Providers, call.Provider)
}

// checkTier counts the billed lines. No deadline comes within a run, so no fault excuses a second line, or a live
// call beside a line that was billed.
func (c *checker) checkTier() {
	tier := c.Rules.Tier
	if tier == nil {
		return
	}
	var tokens int64
	billedBy := map[string]int{}
	for _, job := range c.Jobs {
		calls := c.calls[job.Name]
		lines := slices.DeleteFunc(slices.Clone(calls), func(call *Call) bool { return !c.isLine(call) })
		billed := slices.DeleteFunc(slices.Clone(lines), func(call *Call) bool { return call.Failed })
		switch {
		case len(billed) > 1 || len(billed) == 1 && len(calls) > len(lines):
			c.find(PaidTwice, "%s has %d billed lines and %d live calls", job, len(billed), len(calls)-len(lines))
		case job.Batched && len(lines) == 0 && len(calls) > 0:
			c.find(NeedlessCall, "%s ran live, and was in no remote batch", job)
		}
		for _, line := range billed {
			tokens += line.Tokens.Input + line.Tokens.Output
			billedBy[line.Provider]++
			c.verdict.BilledLines++
		}
	}
	for _, provider := range tier.Providers {
		if billedBy[provider] == 0 {
			c.find(TierUntested, "%s billed no line", provider)
		}
	}
	if bill := float64(tokens) * tier.USDPerToken; math.Abs(bill-c.TierBooks.CostUSD) > tier.USDPerToken/2 {
		c.find(WrongLedger, "the lines of remote batches cost $%.3f, and $%.3f is booked", bill, c.TierBooks.CostUSD)
	}
	if c.TierBooks.Open > 0 {
		c.find(Unbounded, "%d remote batches are still open", c.TierBooks.Open)
	}
}
