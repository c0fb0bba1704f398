package jobs

import (
	"cmp"
	"context"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// Plans knows each tenant's plan and what it has spent, without asking the database.
type Plans struct {
	settings *config.Live
	changed  atomic.Pointer[func(tenant string)]

	mu     sync.RWMutex
	chosen map[string]string
	totals map[string]subjects.Totals
	own    map[string]api.OwnTerms
	use    map[string]subjects.TenantUse
}

func watchPlans(ctx context.Context, settings *config.Live, bus *subjects.Bus) (*Plans, error) {
	p := &Plans{
		settings: settings, chosen: map[string]string{}, totals: map[string]subjects.Totals{},
		own: map[string]api.OwnTerms{}, use: map[string]subjects.TenantUse{},
	}
	return p, bus.FollowTenants(ctx, subjects.TenantNews{Totals: p.noteTotals, Plan: p.NotePlan, Terms: p.NoteTerms, Use: p.noteUse})
}

func (p *Plans) noteTotals(tenant string, totals subjects.Totals) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.totals[tenant] = totals
}

// NotePlan records a change of plan.
func (p *Plans) NotePlan(tenant string, chosen subjects.ChosenPlan) {
	p.mu.Lock()
	p.chosen[tenant] = chosen.Plan
	p.mu.Unlock()
	p.announce(tenant)
}

// Name is the name of the tenant's plan, or empty if it has none.
func (p *Plans) Name(tenant string) string { return p.nameIn(p.settings.Current(), tenant) }

func (p *Plans) nameIn(cfg *config.Config, tenant string) string {
	p.mu.RLock()
	chosen := p.chosen[tenant]
	p.mu.RUnlock()
	if _, exists := cfg.Plans[chosen]; exists {
		return chosen
	}
	return cmp.Or(cfg.Tenants[tenant].Plan, cfg.DefaultPlan)
}

// Of returns the tenant's plan, or the zero Plan if it has none, with the tenant's own budget and limits.
func (p *Plans) Of(tenant string) config.Plan {
	cfg := p.settings.Current()
	return withOwn(cfg.Plans[p.nameIn(cfg, tenant)], p.Own(tenant))
}

// Spent is the part of the totals that belongs to the present UTC day and month.
func Spent(totals subjects.Totals, now time.Time) api.Spend {
	var spent api.Spend
	today := now.UTC().Format(time.DateOnly)
	if totals.Day == today {
		spent.DailyTokens, spent.DailyUSD = totals.DailyTokens, totals.DailyUSD
	}
	if month := len("2006-01"); len(totals.Day) > month && totals.Day[:month] == today[:month] {
		spent.MonthlyTokens, spent.MonthlyUSD = totals.MonthlyTokens, totals.MonthlyUSD
	}
	return spent
}

// CheckBudget refuses a tenant that has used up a budget.
func (p *Plans) CheckBudget(tenant string) error {
	budget := p.Of(tenant).Budget
	if budget == (config.Budget{}) {
		return nil
	}
	p.mu.RLock()
	spent := Spent(p.totals[tenant], time.Now())
	p.mu.RUnlock()
	for _, check := range []struct {
		name         string
		limit, spent float64
	}{
		{"daily_tokens", float64(budget.DailyTokens), float64(spent.DailyTokens)},
		{"monthly_tokens", float64(budget.MonthlyTokens), float64(spent.MonthlyTokens)},
		{"daily_usd", budget.DailyUSD, spent.DailyUSD},
		{"monthly_usd", budget.MonthlyUSD, spent.MonthlyUSD},
	} {
		if check.limit > 0 && check.spent >= check.limit {
			return p.usedUp(tenant, check.name)
		}
	}
	return nil
}

func (p *Plans) usedUp(tenant, kind string) error {
	if p.Own(tenant).Budget != (api.OwnBudget{}) {
		return api.OverBudget.Refuse("the tenant has used up its %s budget; wait for the next UTC day or month, or raise it", kind)
	}
	return api.OverBudget.Refuse("the tenant has used up the %s budget of its plan %q; wait for the next UTC day or month, or change its plan", kind, p.Name(tenant))
}
