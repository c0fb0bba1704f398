package webhooks

import (
	"context"
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// budgetWatch announces each budget's warning, and its end, once in each period. A changed budget counts as a new one.
type budgetWatch struct {
	*Service
	// known has the ids of the events that were due at the last check, and have been announced.
	known map[string]bool
	// refused holds the tenants that a hard budget has refused a job since the last check.
	refused sync.Map
}

func (w *budgetWatch) noteRefusal(tenant string) { w.refused.Store(tenant, nil) }

func (w *budgetWatch) check(ctx context.Context, outbox *subjects.Outbox) error {
	var refused []string
	for tenant := range w.refused.Range {
		w.refused.Delete(tenant)
		refused = append(refused, tenant.(string))
	}
	known := map[string]bool{}
	for _, event := range w.due(refused, time.Now()) {
		if !w.known[event.ID] && !known[event.ID] && w.wanted(event.Type, event.tenant) {
			if err := w.announceOnce(ctx, outbox, event); err != nil {
				for _, tenant := range refused { // nothing else would tell the next check of them
					w.noteRefusal(tenant)
				}
				return err
			}
		}
		known[event.ID] = true
	}
	w.known = known
	return nil
}

func (w *budgetWatch) announceOnce(ctx context.Context, outbox *subjects.Outbox, event announcement) error {
	announced, err := outbox.WasAnnounced(ctx, event.ID)
	if err != nil || announced {
		return err
	}
	if err := w.announce(ctx, event); err != nil {
		return err
	}
	return outbox.MarkAnnounced(ctx, event.ID)
}

func (w *budgetWatch) due(refused []string, now time.Time) (events []announcement) {
	used := w.node.Jobs.Plans.BudgetsUsed(now)
	for tenant, parts := range used {
		for kind, part := range parts {
			if part >= budget.WarnAt {
				events = append(events, budgetEvent(config.BudgetWarning, w.describe(tenant, kind, part, now), now))
			}
			if part >= 1 {
				events = append(events, budgetEvent(config.BudgetExceeded, w.describe(tenant, kind, part, now), now))
			}
		}
	}
	// A hard budget refuses jobs before it is all spent. The refusal is put down to the budget that is most used.
	for _, tenant := range refused {
		var most api.BudgetUse
		for kind, part := range used[tenant] {
			if use := w.describe(tenant, kind, part, now); use.Limit > 0 && (most.Limit == 0 || use.Used > most.Used) {
				most = use
			}
		}
		if most.Hard {
			events = append(events, budgetEvent(config.BudgetExceeded, most, now))
		}
	}
	return events
}

// describe takes an index into budget.Kinds.
func (w *budgetWatch) describe(tenant string, kind int, part float64, now time.Time) api.BudgetUse {
	plans := w.node.Jobs.Plans
	caps := plans.Of(tenant).Budget
	use := api.BudgetUse{Tenant: tenant, Plan: plans.Name(tenant), Budget: budget.Kinds[kind], Hard: caps.Hard, Used: part}
	use.Limit = [len(budget.Kinds)]float64{float64(caps.DailyTokens), float64(caps.MonthlyTokens), caps.DailyUSD, caps.MonthlyUSD}[kind]
	use.Spent = math.Round(part * use.Limit)
	if strings.HasSuffix(use.Budget, "_usd") {
		use.Spent = math.Round(part*use.Limit*1e9) / 1e9
	}
	use.Period = now.UTC().Format("2006-01")
	if strings.HasPrefix(use.Budget, "daily_") {
		use.Period = now.UTC().Format(time.DateOnly)
	}
	return use
}

// budgetEvent gives a refusal before the warning an id of its own. Otherwise one oversized request would use up the event.
func budgetEvent(eventType string, use api.BudgetUse, now time.Time) announcement {
	return newEvent(eventType, use.Tenant, now, use, use.Tenant, use.Budget, use.Period, fmt.Sprint(use.Limit, use.Used < budget.WarnAt))
}
