package jobs

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// maxHolders bounds the size of a tenant's state, which every call of that tenant rewrites.
const maxHolders = 500

// Balance brings a tenant's hard budget up to now, and to the ledger's latest totals.
func (p *Plans) Balance(tenant string, state subjects.BudgetState, now time.Time) *budget.Balance {
	p.mu.RLock()
	totals := p.totals[tenant]
	p.mu.RUnlock()
	return budget.At(state, Spent(totals, now), now)
}

// BudgetsUsed returns, for each tenant that has a budget and has spent something, the part of each of budget.Kinds.
func (p *Plans) BudgetsUsed(now time.Time) map[string][len(budget.Kinds)]float64 {
	p.mu.RLock()
	tenants := slices.AppendSeq(slices.Collect(maps.Keys(p.totals)), maps.Keys(p.use))
	p.mu.RUnlock()
	used := map[string][len(budget.Kinds)]float64{}
	for _, tenant := range tenants {
		limit := p.Of(tenant).Budget
		if limit == (config.Budget{}) {
			continue
		}
		var state subjects.BudgetState
		if limit.Hard {
			state = p.Use(tenant).Budget
		}
		used[tenant] = budget.Used(limit, p.Balance(tenant, state, now).Spent())
	}
	return used
}

// AllowJob is Allow for a prepared job. Under a hard budget it gives the job its Ceiling, and refuses at once what a
// worker would refuse at the job's first target.
func (s *Service) AllowJob(record *subjects.Record) error {
	err := s.Allow(record.Tenant)
	limit := s.Plans.Of(record.Tenant).Budget
	if err != nil || !budget.IsHard(limit) || len(record.Inputs) > 0 {
		return err
	}
	if record.Ceiling == nil {
		record.Ceiling = budget.CeilingOf(record.Endpoint, record.Body)
	}
	cfg, job := s.settings.Current(), record.Job
	balance := s.Plans.Balance(job.Tenant, s.Plans.Use(job.Tenant).Budget, time.Now())
	var overBudget *api.Refusal
	mayFit := false
	for _, job.Member = range membersOf(cfg, job.Listed()) {
		estimate, unbounded := budget.Estimate(cfg, limit, &job)
		if unbounded != nil { // even for one member, or the job would fail by chance
			return unbounded
		}
		overBudget = balance.Judge(limit, estimate).Refusal
		mayFit = mayFit || overBudget == nil
	}
	if mayFit {
		return nil
	}
	s.announceRefusal(job.Tenant)
	return overBudget
}

// announceRefusal lets webhooks know that a hard budget has refused a job, which it does before all of it is spent.
func (s *Service) announceRefusal(tenant string) {
	if s.settings.Current().Announces(config.BudgetExceeded) {
		s.bus.SendBudgetRefusal(tenant)
	}
}

// membersOf lists the pool members that may get a target's calls. For a target that is no pool it returns one nil.
func membersOf(cfg *config.Config, target subjects.Target) (members []*subjects.Member) {
	pool, _ := cfg.PoolOf(target.Provider)
	for _, m := range pool.Members {
		if !target.Unfit.Has(cfg.Providers[m.Provider].Kind()) {
			members = append(members, &subjects.Member{Target: subjects.Target{Provider: m.Provider, Model: m.ModelFor(target.Model)}})
		}
	}
	if members == nil {
		return []*subjects.Member{nil}
	}
	return members
}

// ReserveBudget adds a job's largest cost to a holder's part of its tenant's hard budget. It is for a job that no worker
// watches over, such as one in a remote batch. What SettleBudget has not closed by until is charged at its estimate.
func (s *Service) ReserveBudget(ctx context.Context, job *subjects.Job, holder string, until time.Time) (clearance budget.Clearance, err error) {
	limit := s.Plans.Of(job.Tenant).Budget
	if why := s.CannotReserve(); why != nil {
		return budget.Refused(why), nil
	}
	estimate, unbounded := budget.Estimate(s.settings.Current(), limit, job)
	if unbounded != nil {
		return budget.Refused(unbounded), nil
	}
	err = s.changeBudget(ctx, job.Tenant, func(balance *budget.Balance) bool {
		holding, known := balance.Holders[holder]
		if !known && len(balance.Holders) >= maxHolders {
			clearance = budget.Clearance{}
			return false
		}
		holding.Until = until
		balance.Hold(holder, holding)
		clearance = balance.Reserve(holder, limit, estimate)
		if clearance.MustWait() {
			balance.KeptOutAt = time.Now().UTC()
		}
		if !known && !clearance.Fits {
			delete(balance.Holders, holder)
		}
		return clearance.Refusal == nil
	})
	return clearance, err
}

// SettleBudget closes all that ReserveBudget reserved for a holder, and charges what its jobs have used in all. It is
// safe to repeat. If the tenant never had a hard budget, nothing is read or written.
func (s *Service) SettleBudget(ctx context.Context, tenant, holder string, used ...subjects.Consumption) error {
	if s.Plans.Use(tenant).Revision == 0 && !budget.IsHard(s.Plans.Of(tenant).Budget) {
		return nil
	}
	var total subjects.Outlay
	for _, one := range used {
		total = total.Plus(budget.Cost(one, subjects.Outlay{}))
	}
	return s.changeBudget(ctx, tenant, func(balance *budget.Balance) bool {
		_, known := balance.Holders[holder]
		if known { // a forgotten holder was charged its estimate long ago, and the ledger's totals add any excess
			balance.Hold(holder, subjects.Holding{Charged: total, Until: time.Now().UTC()})
		}
		return known
	})
}

// CannotReserve is the refusal for every job under a hard budget if NATS would not store its reservation, or nil.
func (s *Service) CannotReserve() *api.Refusal {
	if subject := s.bus.MissingTenantPermission(); subject != "" {
		return api.Internal.Refuse("the tenant has a hard budget, which needs the NATS permission to publish to %s", subject)
	}
	return nil
}

// changeBudget edits a tenant's balance by compare-and-set. edit returns false to write nothing.
func (s *Service) changeBudget(ctx context.Context, tenant string, edit func(*budget.Balance) bool) error {
	for {
		use, err := s.bus.TenantUse(ctx, tenant)
		if err != nil {
			return err
		}
		balance := s.Plans.Balance(tenant, use.Budget, time.Now())
		changed := edit(balance)
		if !changed {
			return nil
		}
		use.Budget = balance.BudgetState
		if err := s.bus.SwapTenantUse(ctx, tenant, &use); !errors.Is(err, subjects.ErrConflict) {
			return err
		}
	}
}
