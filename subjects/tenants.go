package subjects

import (
	"context"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var tenantsPrefix = bucketPrefix(tenantsBucket)

// PutTotals publishes a tenant's totals, which admission compares with its budget.
func (b *Bus) PutTotals(ctx context.Context, totals Totals) error {
	_, err := b.tenants.Publish(ctx, tenantsPrefix+"totals."+escape(totals.Tenant), format.Encode(&totals, nil), nil)
	return err
}

// Totals reads a tenant's totals.
func (b *Bus) Totals(ctx context.Context, tenant string) (Totals, error) {
	totals, _, err := store.Load[Totals](ctx, b.tenants, tenantsPrefix+"totals."+escape(tenant))
	return totals, err
}

// ChosenPlan is the plan that a tenant was put on at run time. Empty means the configured one.
type ChosenPlan struct {
	Plan string `json:"plan"`
}

// SetPlan stores a tenant's plan.
func (b *Bus) SetPlan(ctx context.Context, tenant string, chosen ChosenPlan) error {
	_, err := b.tenants.Publish(ctx, tenantsPrefix+"plan."+escape(tenant), format.Encode(&chosen, nil), nil)
	return err
}

// WatchTenants reports all totals and chosen plans before it returns, then each change until ctx ends.
func (b *Bus) WatchTenants(ctx context.Context, onTotals func(string, Totals), onPlan func(string, ChosenPlan)) error {
	return b.FollowTenants(ctx, TenantNews{Totals: onTotals, Plan: onPlan})
}
