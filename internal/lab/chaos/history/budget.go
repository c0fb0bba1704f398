package history

import (
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
)

// Budget is one tenant's hard budget, as the output tokens that it pays for.
type Budget struct {
	Tenant       string
	OutputTokens int64
}

// checkBudget wants the answers that the tenant got to cost no more than its budget, by the provider's count. They must
// cost half of it too, so that a reservation which is never given back is found.
func (c *checker) checkBudget() {
	budget := c.Rules.Budget
	if budget == nil {
		return
	}
	var tokens int64
	refused := 0
	for _, job := range c.Jobs {
		if answer := c.answer(job); answer != nil && job.Tenant == budget.Tenant {
			tokens += answer.Tokens.Output
		}
		if c.outOfBudget(job) {
			refused++
		}
	}
	c.verdict.BudgetUsed = float64(tokens) / float64(budget.OutputTokens)
	switch {
	case tokens > budget.OutputTokens:
		c.find(OverBudget, "%s got %d tokens, and its budget pays for %d", budget.Tenant, tokens, budget.OutputTokens)
	case refused == 0:
		c.find(Untested, "%s never came to the end of its budget", budget.Tenant)
	case 2*tokens < budget.OutputTokens:
		c.find(UnusedBudget, "%s was refused after %d tokens, and its budget pays for %d", budget.Tenant, tokens, budget.OutputTokens)
	}
}

// outOfBudget reports whether the job is the budgeted tenant's, and was refused or ended for lack of money.
func (c *checker) outOfBudget(job *Job) bool {
	if c.Rules.Budget == nil || job.Tenant != c.Rules.Budget.Tenant {
		return false
	}
	outcome, _ := c.outcome(job)
	return outcome.Code == api.OverBudget.Name || slices.ContainsFunc(job.Refusals, func(r Refusal) bool { return r.Code == api.OverBudget.Name })
}
