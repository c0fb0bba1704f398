package admin

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

// ListTenants gives a page of the tenants, by name.
func (h *Handlers) ListTenants(c *web.Ctx, _ access.Caller) error {
	q := c.NewQuery()
	limit, prefix, after := q.Limit(100, 1000), c.Query("prefix"), c.Query("after")
	if q.Err() != nil {
		return q.Err()
	}
	names, err := h.tenantNames(c.Config)
	if err != nil {
		return err
	}
	names = slices.DeleteFunc(names, func(name string) bool {
		return name <= after || name == config.AnyTenant || !strings.HasPrefix(name, prefix)
	})
	slices.Sort(names)
	names = slices.Compact(names)

	list := api.TenantList{Data: []api.Tenant{}, HasMore: len(names) > limit, Plans: slices.AppendSeq([]string{}, maps.Keys(c.Config.Plans))}
	slices.Sort(list.Plans)
	for _, name := range names[:min(limit, len(names))] {
		tenant, err := h.describeTenant(name)
		if err != nil {
			return err
		}
		list.Data, list.LastID = append(list.Data, tenant), name
	}
	return c.JSON(list)
}

// tenantNames may repeat a name. Tenants are never registered, so these are all that have left a trace: usage, a job in
// the queue, a key, or a plan or terms of their own.
func (h *Handlers) tenantNames(cfg *config.Config) ([]string, error) {
	names := slices.AppendSeq(h.Jobs.Plans.Tenants(), maps.Keys(cfg.Tenants))
	for _, key := range cfg.Keys {
		names = append(names, key.Tenant)
	}
	for _, key := range h.Keys.List() {
		names = append(names, key.Tenant)
	}
	census, err := h.Bus.Census(h.Stages.Grace)
	for lane := range census.Lanes {
		names = append(names, lane.Tenant)
	}
	return names, err
}
