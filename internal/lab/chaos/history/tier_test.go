package history

import "testing"

func TestBilledLinesAreCounted(t *testing.T) {
	line := func(job string) *Call { return &Call{Job: job, Provider: "cheap", Tokens: Amounts{1, 3, 2}} }
	failed, live := &Call{Job: "a", Provider: "cheap", Failed: true}, &Call{Job: "a", Provider: "live"}
	for name, test := range map[string]struct {
		calls []*Call
		books TierBooks
		want  Breach
	}{
		"one line each":               {[]*Call{line("a"), line("b")}, TierBooks{CostUSD: 10}, Breach{}},
		"a live call after a failure": {[]*Call{failed, live, line("b")}, TierBooks{CostUSD: 5}, Breach{}},
		"two lines":                   {[]*Call{line("a"), line("a")}, TierBooks{CostUSD: 10}, PaidTwice},
		"a line and a live call":      {[]*Call{line("a"), live}, TierBooks{CostUSD: 5}, PaidTwice},
		"only a live call":            {[]*Call{live, line("b")}, TierBooks{CostUSD: 5}, NeedlessCall},
		"a line that is not booked":   {[]*Call{line("a"), line("b")}, TierBooks{CostUSD: 5}, WrongLedger},
		"a batch that is left":        {[]*Call{line("a")}, TierBooks{CostUSD: 5, Open: 1}, Unbounded},
		"no line":                     {nil, TierBooks{}, TierUntested},
	} {
		h := &History{
			Rules: Rules{Tier: &Tier{Providers: []string{"cheap"}, USDPerToken: 1}}, TierBooks: test.books,
			Jobs: []*Job{{Name: "a", Batched: true}, {Name: "b", Batched: true}},
		}
		c := &checker{History: h, calls: groupBy(test.calls, func(call *Call) string { return call.Job })}
		c.checkTier()
		if found := c.verdict.Findings; len(found) != c.verdict.Count(test.want) || len(found) == 0 && test.want != (Breach{}) {
			t.Errorf("%s: found %v", name, found)
		}
	}
}
