package cluster

import (
	"context"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/budget"
)

var (
	budgetUsedDesc    = prometheus.NewDesc("sluice_budget_used_ratio", "The largest part of a budget that any tenant has spent.", []string{"budget"}, nil)
	budgetTenantsDesc = prometheus.NewDesc("sluice_budget_warning_tenants", "Tenants that have spent 80% of a budget or more.", []string{"budget"}, nil)
	ownLimitDesc      = prometheus.NewDesc("sluice_own_limit_waiting", "Queued jobs that wait for their tenant's own limits or reservations.", nil, nil)
)

// TenantCollector reports budgets by their kind and not by tenant, since callers choose tenants' names.
type TenantCollector struct {
	View *View
	// Running ends a scrape when the edge has stopped.
	Running context.Context
}

// Describe implements prometheus.Collector.
func (TenantCollector) Describe(descs chan<- *prometheus.Desc) {
	descs <- budgetUsedDesc
	descs <- budgetTenantsDesc
	descs <- ownLimitDesc
}

// Collect implements prometheus.Collector.
func (c TenantCollector) Collect(metrics chan<- prometheus.Metric) {
	var most, warned [len(budget.Kinds)]float64
	for _, parts := range c.View.Plans.BudgetsUsed(time.Now()) {
		for i, part := range parts {
			most[i] = max(most[i], part)
			if part >= budget.WarnAt {
				warned[i]++
			}
		}
	}
	for i, kind := range budget.Kinds {
		metrics <- prometheus.MustNewConstMetric(budgetUsedDesc, prometheus.GaugeValue, most[i], kind)
		metrics <- prometheus.MustNewConstMetric(budgetTenantsDesc, prometheus.GaugeValue, warned[i], kind)
	}
	if waiting, err := c.waiting(); err == nil {
		metrics <- prometheus.MustNewConstMetric(ownLimitDesc, prometheus.GaugeValue, float64(waiting))
	}
}

// waiting asks NATS only if some tenant has limits or a hard budget.
func (c TenantCollector) waiting() (jobs int, err error) {
	if !c.View.Plans.AnyMetered() {
		return 0, nil
	}
	ctx, cancel := context.WithTimeout(c.Running, 3*time.Second)
	defer cancel()
	s, err := c.View.recentSnapshot(ctx)
	if err != nil {
		return 0, err
	}
	for lane, count := range s.waiting {
		if s.plans.WaitsFor(lane.Tenant, s.now) != "" {
			jobs += count
		}
	}
	return jobs, nil
}
