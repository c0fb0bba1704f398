package subjects

import "context"

var tenantsPrefix = bucketPrefix(tenantsBucket)

// PutTotals publishes a tenant's totals, for admission to hold against its budget.
func (b *Bus) PutTotals(ctx context.Context, totals Totals) error {
	_, err := b.tenants.publish(ctx, tenantsPrefix+"totals."+Escape(totals.Tenant), encode(&totals, nil), nil)
	return err
}

// Totals reads a tenant's totals.
func (b *Bus) Totals(ctx context.Context, tenant string) (Totals, error) {
	totals, _, err := load[Totals](ctx, b.tenants, tenantsPrefix+"totals."+Escape(tenant))
	return totals, err
}

// Enrolment is the plan that a tenant was put on at run time. Empty means the configured one.
type Enrolment struct {
	Plan string `json:"plan"`
}

// Enrol stores a tenant's enrolment.
func (b *Bus) Enrol(ctx context.Context, tenant string, enrolment Enrolment) error {
	_, err := b.tenants.publish(ctx, tenantsPrefix+"plan."+Escape(tenant), encode(&enrolment, nil), nil)
	return err
}

// WatchTenants reports all totals and enrolments before it returns, then each change until ctx ends.
func (b *Bus) WatchTenants(ctx context.Context, onTotals func(string, Totals), onEnrolment func(string, Enrolment)) error {
	_, err := b.watch(ctx, b.tenants, func(key string, msg stored) {
		applyAs(key, "totals.", msg, onTotals)
		applyAs(key, "plan.", msg, onEnrolment)
	})
	return err
}
