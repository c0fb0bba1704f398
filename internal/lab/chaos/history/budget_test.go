package history

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
)

// budgetStory has a tenant that gets four answers of two tokens, and then has a job end for lack of money.
func budgetStory() story {
	s := goodStory()
	s.Rules.Budget = &Budget{Tenant: "budgeted", OutputTokens: 8}
	for _, job := range s.Jobs[:firstBacklog] {
		job.Tenant = "budgeted"
	}
	refused := &Job{Name: "refused", ID: "job_refused", Kind: Kept, Tenant: "budgeted", Accepted: second}
	outcome := Outcome{ID: refused.ID, Name: refused.Name, Status: api.Failed, Code: api.OverBudget.Name, At: 11 * second}
	s.Jobs, s.Outcomes, s.Feed = append(s.Jobs, refused), append(s.Outcomes, outcome), append(s.Feed, outcome)
	s.Ledger = append(s.Ledger, Row{ID: refused.ID, Name: refused.Name, Status: api.Failed, Amounts: Amounts{Requests: 1}})
	s.report()
	return s
}

func TestEachBreachOfABudgetIsFound(t *testing.T) {
	if findings := Check(budgetStory().History).Findings; len(findings) > 0 {
		t.Fatal(findings)
	}
	for name, test := range map[string]struct {
		want   Breach
		change func(story)
	}{
		"one token too many":     {OverBudget, func(s story) { s.Rules.Budget.OutputTokens-- }},
		"refused with half left": {UnusedBudget, func(s story) { s.Rules.Budget.OutputTokens = 17 }},
		"never refused":          {Untested, func(s story) { s.Outcomes[len(s.Outcomes)-1].Code = "" }},
		"another tenant refused": {WrongOutcome, func(s story) { s.Jobs[len(s.Jobs)-1].Tenant = "other" }},
	} {
		t.Run(name, func(t *testing.T) {
			s := budgetStory()
			test.change(s)
			if verdict := Check(s.History); verdict.Count(test.want) == 0 {
				t.Errorf("want %v, got %v", test.want, verdict.Findings)
			}
		})
	}
}
