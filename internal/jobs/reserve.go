package jobs

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/subjects"
)

// Reserve adds a job's largest cost to a holder's part of its tenant's hard budget. It is for a job that no worker
// watches over, such as one in a remote batch. What SettleBudget has not closed by until is charged at its estimate.
func (s *Service) Reserve(ctx context.Context, job *subjects.Job, holder string, until time.Time) (verdict budget.Verdict, err error) {
	limit := s.Plans.Of(job.Tenant).Budget
	if why := s.CannotReserve(); why != nil {
		return budget.Verdict{Refusal: why}, nil
	}
	estimate, unbounded := budget.Estimate(s.settings.Current(), limit, job)
	if unbounded != nil {
		return budget.Verdict{Refusal: unbounded}, nil
	}
	err = s.changeBudget(ctx, job.Tenant, func(account *budget.Account) bool {
		holding, known := account.Holders[holder]
		if !known && len(account.Holders) >= maxHolders {
			verdict = budget.Verdict{}
			return false
		}
		holding.Until = until
		account.Hold(holder, holding)
		verdict = account.Reserve(holder, limit, estimate)
		return verdict.Fits
	})
	return verdict, err
}
