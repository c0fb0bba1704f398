package tier

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// reservationLife is when what a batch has reserved is charged, if its results have not come. Providers take a day.
	reservationLife = 48 * time.Hour
	// maxBudgets bounds the tenants with a hard budget in one batch, and so the size of its intent.
	maxBudgets = 500
)

// errLaneWaits means that only its tenant's open reservations keep a job out of the batch.
var errLaneWaits = errors.New("the lane must wait for its tenant's budget")

// reserve holds a job's largest cost under its tenant's hard budget, if there is one. The intent names the tenant first,
// so that whoever ends the intent frees what it has reserved.
func (d *draft) reserve(ctx context.Context, job *subjects.Job) (budget.Clearance, error) {
	intent := d.intent
	if !budget.IsHard(d.node.Jobs.Plans.Of(job.Tenant).Budget) {
		return budget.Clearance{Fits: true}, nil
	}
	if _, named := intent.Budgets[job.Tenant]; !named {
		if len(intent.Budgets) >= maxBudgets {
			return budget.Clearance{}, nil
		} else if intent.Budgets == nil {
			intent.Budgets = map[string]subjects.Consumption{}
		}
		intent.Budgets[job.Tenant] = subjects.Consumption{}
		if err := d.store(ctx); err != nil {
			return budget.Clearance{}, err
		}
	}
	return d.node.Jobs.ReserveBudget(ctx, job, intent.ID, intent.CreatedAt.Add(reservationLife))
}

// addUp is the sum of two usages, as far as a budget needs it.
func addUp(sum, more subjects.Consumption) subjects.Consumption {
	sum.InputTokens, sum.OutputTokens = sum.InputTokens+more.InputTokens, sum.OutputTokens+more.OutputTokens
	if sum.CostUSD == nil {
		sum.CostUSD = more.CostUSD
	} else if more.CostUSD != nil {
		sum.CostUSD = new(*sum.CostUSD + *more.CostUSD)
	}
	return sum
}

// settleBudgets replaces the intent's reservations with what its lines were billed.
func (w *watch) settleBudgets(ctx context.Context) (err error) {
	for tenant, used := range w.intent.Budgets {
		err = errors.Join(err, w.node.Jobs.SettleBudget(ctx, tenant, w.intent.ID, used))
	}
	return err
}
