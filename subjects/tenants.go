package subjects

import "context"

var tenantsPrefix = bucketPrefix(tenantsBucket)

// PutTotals publishes a tenant's totals, for admission to hold against its budget.
func (b *Bus) PutTotals(ctx context.Context, totals Totals) error {
	_, err := b.tenants.publish(ctx, tenantsPrefix+"totals."+escape(totals.Tenant), encode(&totals, nil), nil)
	return err
}

// Totals reads a tenant's totals.
func (b *Bus) Totals(ctx context.Context, tenant string) (Totals, error) {
	totals, _, err := load[Totals](ctx, b.tenants, tenantsPrefix+"totals."+escape(tenant))
	return totals, err
}

// ChosenPlan is the plan that a tenant was put on at run time. Empty means the configured one.
type ChosenPlan struct {
	Plan string `json:"plan"`
}

// SetPlan stores a tenant's plan.
func (b *Bus) SetPlan(ctx context.Context, tenant string, chosen ChosenPlan) error {
	_, err := b.tenants.publish(ctx, tenantsPrefix+"plan."+escape(tenant), encode(&chosen, nil), nil)
	return err
}

// WatchTenants reports all totals and chosen plans before it returns, then each change until ctx ends.
func (b *Bus) WatchTenants(ctx context.Context, onTotals func(string, Totals), onPlan func(string, ChosenPlan)) error {
	_, err := b.watch(ctx, b.tenants, func(key string, msg stored) {
		applyAs(key, "totals.", msg, onTotals)
		applyAs(key, "plan.", msg, onPlan)
	})
	return err
}
