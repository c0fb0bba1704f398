package admin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) GetTenant(c *web.Ctx, who access.Caller) error {
	who, err := who.Narrow(c.Segment("tenant"))
	if err != nil {
		return err
	}
	return c.JSONOrError(h.describeTenant(who.Scope))
}

func (h *Handlers) describeTenant(name string) (api.Tenant, error) {
	totals, err := h.Bus.Totals(h.Stages.Running, name)
	if err != nil && !errors.Is(err, subjects.ErrNotFound) {
		return api.Tenant{}, err
	}
	plans, now := h.Jobs.Plans, time.Now()
	plan := plans.Of(name)
	caps := plan.Budget
	tenant := api.Tenant{
		Tenant: name, Plan: plans.Name(name), Limits: api.TenantLimits(plan.Limits), Own: plans.Own(name),
		Budget: api.Budget{Hard: caps.Hard, Spend: api.Spend{
			DailyTokens: caps.DailyTokens, MonthlyTokens: caps.MonthlyTokens, DailyUSD: caps.DailyUSD, MonthlyUSD: caps.MonthlyUSD,
		}},
		Spent: jobs.Spent(totals, now), WaitsFor: plans.WaitsFor(name, now),
		StoredBytes: h.Jobs.Storage.Stored(name), MaxStoredBytes: int64(plan.MaxStored),
	}
	if budget.IsHard(caps) {
		balance := plans.Balance(name, plans.Use(name).Budget, now)
		tenant.Charged, tenant.Reserved = balance.Spent(), budget.SpendOf(balance.Reserved(), balance.Reserved())
	}
	return tenant, nil
}

func (h *Handlers) PutTenant(c *web.Ctx, who access.Caller) error {
	var change api.TenantChange
	who, err := who.Narrow(c.Segment("tenant"))
	if err := cmp.Or(err, c.ReadJSON(&change)); err != nil {
		return err
	}
	var chosen subjects.ChosenPlan
	if change.Plan != nil {
		chosen.Plan = *change.Plan
	}
	if _, known := c.Config.Plans[chosen.Plan]; !known && chosen.Plan != "" {
		return api.InvalidRequest.Refuse("unknown plan %.64q; the plans are %q", chosen.Plan, slices.Sorted(maps.Keys(c.Config.Plans))).About("plan")
	}
	err = checkTerms(change)
	if err == nil && (change.Budget.Given || change.Limits.Given) {
		err = h.changeTerms(who.Scope, change)
	}
	if err != nil {
		return err
	}
	if change.Plan != nil || !change.Budget.Given && !change.Limits.Given {
		if err := h.Bus.SetPlan(h.Stages.Running, who.Scope, chosen); err != nil {
			return err
		}
		h.Jobs.Plans.NotePlan(who.Scope, chosen)
	}
	return h.GetTenant(c, who)
}
