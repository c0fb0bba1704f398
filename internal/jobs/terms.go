package jobs

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// ownLimitGrace is how long a tenant still counts as waiting for its own limit after it has room again. It covers the
// moment between that and its next call.
const ownLimitGrace = time.Second

// withOwn overrides a plan's budget and limits with those that were set for one tenant.
func withOwn(plan config.Plan, own api.OwnTerms) config.Plan {
	override(&plan.Budget.DailyTokens, own.Budget.DailyTokens)
	override(&plan.Budget.MonthlyTokens, own.Budget.MonthlyTokens)
	override(&plan.Budget.DailyUSD, own.Budget.DailyUSD)
	override(&plan.Budget.MonthlyUSD, own.Budget.MonthlyUSD)
	override(&plan.Budget.Hard, own.Budget.Hard)
	override(&plan.Limits.RPM, own.Limits.RPM)
	override(&plan.Limits.TPM, own.Limits.TPM)
	override(&plan.Limits.Concurrency, own.Limits.Concurrency)
	return plan
}

func override[T any](field, own *T) {
	if own != nil {
		*field = *own
	}
}

// Metered reports whether workers must count the calls of a tenant with that plan.
func Metered(plan config.Plan) bool {
	return plan.Limits != config.TenantLimits{} || budget.IsHard(plan.Budget)
}

// NoteTerms records a change of a tenant's own budget and limits.
func (p *Plans) NoteTerms(tenant string, own api.OwnTerms) {
	p.mu.Lock()
	if own == (api.OwnTerms{}) {
		delete(p.own, tenant)
	} else {
		p.own[tenant] = own
	}
	p.mu.Unlock()
	p.announce(tenant)
}

// Own returns what was set for a tenant at run time.
func (p *Plans) Own(tenant string) api.OwnTerms {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.own[tenant]
}

// Tenants names those that have usage, or a plan or terms that were set at run time. It may repeat a name.
func (p *Plans) Tenants() []string {
	p.mu.RLock()
	defer p.mu.RUnlock()
	names := slices.Collect(maps.Keys(p.totals))
	names = slices.AppendSeq(names, maps.Keys(p.chosen))
	return slices.AppendSeq(names, maps.Keys(p.own))
}

// AnyMetered reports whether any plan or tenant has limits or a hard budget.
func (p *Plans) AnyMetered() bool {
	for _, plan := range p.settings.Current().Plans {
		if Metered(plan) {
			return true
		}
	}
	p.mu.RLock()
	defer p.mu.RUnlock()
	for _, own := range p.own {
		if own.Limits != (api.OwnLimits{}) || own.Budget.Hard != nil && *own.Budget.Hard {
			return true
		}
	}
	return false
}

func (p *Plans) noteUse(tenant string, use subjects.TenantUse) {
	p.mu.Lock()
	p.use[tenant] = use
	p.mu.Unlock()
	p.announce(tenant)
}

// Use returns a tenant's use of its limits and hard budget, as last heard. Its maps must not be changed.
func (p *Plans) Use(tenant string) subjects.TenantUse {
	p.mu.RLock()
	defer p.mu.RUnlock()
	return p.use[tenant]
}

// OnChange has changed called after each change of a tenant's plan, terms or use. It must not block.
func (p *Plans) OnChange(changed func(tenant string)) { p.changed.Store(&changed) }

func (p *Plans) announce(tenant string) {
	if changed := p.changed.Load(); changed != nil {
		(*changed)(tenant)
	}
}

// WaitsFor names the tenant's own limit that its jobs wait for, or is empty. It is one of api.WaitsForRPM and the like.
func (p *Plans) WaitsFor(tenant string, now time.Time) string {
	use, since := p.Use(tenant), now.Add(-ownLimitGrace)
	if use.Revision == 0 || !Metered(p.Of(tenant)) {
		return ""
	}
	var limit, reservations string
	if use.WaitsUntil.After(since) {
		limit = use.WaitsFor
	}
	if use.Budget.KeptOutAt.After(since) {
		reservations = api.WaitsForReservations
	}
	return cmp.Or(reservations, limit)
}
