package admin

import (
	"cmp"

	"github.com/sluice-llm/sluice/internal/api"
)

// changeTerms stores the part of a change that concerns a tenant's own budget and limits.
func (h *Handlers) changeTerms(tenant string, change api.TenantChange) error {
	if subject := h.Bus.MissingTenantPermission(); subject != "" {
		return api.Internal.Refuse("a tenant's own budget and limits need the NATS permission to publish to %s", subject)
	}
	own, err := h.Bus.UpdateOwnTerms(h.Stages.Running, tenant, func(own *api.OwnTerms) { applyTerms(own, change) })
	if err == nil {
		h.Jobs.Plans.NoteTerms(tenant, own)
	}
	return err
}

func checkTerms(change api.TenantChange) error {
	budget, limits := change.Budget.Value, change.Limits.Value
	return cmp.Or(
		notNegative("daily_tokens", budget.DailyTokens), notNegative("monthly_tokens", budget.MonthlyTokens),
		notNegative("daily_usd", budget.DailyUSD), notNegative("monthly_usd", budget.MonthlyUSD),
		notNegative("rpm", limits.RPM), notNegative("tpm", limits.TPM), notNegative("concurrency", limits.Concurrency),
	)
}

func notNegative[N int | int64 | float64](name string, value *N) error {
	if value != nil && *value < 0 {
		return api.InvalidRequest.Refuse("%s must not be negative", name).About(name)
	}
	return nil
}

func applyTerms(own *api.OwnTerms, change api.TenantChange) {
	if change.Budget.Null {
		own.Budget = api.OwnBudget{}
	}
	if change.Limits.Null {
		own.Limits = api.OwnLimits{}
	}
	budget, limits := change.Budget.Value, change.Limits.Value
	setOwn(&own.Budget.DailyTokens, budget.DailyTokens)
	setOwn(&own.Budget.MonthlyTokens, budget.MonthlyTokens)
	setOwn(&own.Budget.DailyUSD, budget.DailyUSD)
	setOwn(&own.Budget.MonthlyUSD, budget.MonthlyUSD)
	own.Budget.Hard = cmp.Or(budget.Hard, own.Budget.Hard)
	setOwn(&own.Limits.RPM, limits.RPM)
	setOwn(&own.Limits.TPM, limits.TPM)
	setOwn(&own.Limits.Concurrency, limits.Concurrency)
}

func setOwn[N int | int64 | float64](own **N, given *N) {
	switch {
	case given == nil:
	case *given == 0:
		*own = nil
	default:
		*own = given
	}
}
