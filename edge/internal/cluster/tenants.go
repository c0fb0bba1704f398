package cluster

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
)

// maxListedTenants bounds each of the two kinds of tenant that status lists.
const maxListedTenants = 100

// tenants lists those with most jobs that wait for their own limits, and those nearest to a budget. It also counts
// all such jobs.
func (s *snapshot) tenants() (listed []api.TenantStatus, waiting int) {
	byName := map[string]api.TenantStatus{}
	for lane, count := range s.waiting {
		if reason := s.plans.WaitsFor(lane.Tenant, s.now); reason != "" {
			byName[lane.Tenant] = api.TenantStatus{Waiting: byName[lane.Tenant].Waiting + count, WaitsFor: reason}
			waiting += count
		}
	}
	for name, parts := range s.plans.BudgetsUsed(s.now) {
		if most := slices.Max(parts[:]); most >= budget.WarnAt {
			tenant := byName[name]
			tenant.Budget, tenant.Used = budget.Kinds[slices.Index(parts[:], most)], most
			byName[name] = tenant
		}
	}
	for name, tenant := range byName {
		tenant.Tenant = name
		listed = append(listed, tenant)
	}
	slices.SortFunc(listed, func(a, b api.TenantStatus) int {
		return cmp.Or(cmp.Compare(b.Waiting, a.Waiting), cmp.Compare(b.Used, a.Used), cmp.Compare(a.Tenant, b.Tenant))
	})
	idle := slices.IndexFunc(listed, func(t api.TenantStatus) bool { return t.Waiting == 0 })
	if idle < 0 {
		idle = len(listed)
	}
	return slices.Concat(listed[:min(idle, maxListedTenants)], listed[idle:min(len(listed), idle+maxListedTenants)]), waiting
}

// ownLimit is the cause for the jobs of a tenant that has no room under its own limits.
func (s *snapshot) ownLimit(tenant string) cause {
	switch limit := s.plans.WaitsFor(tenant, s.now); limit {
	case "":
		return cause{}
	case api.WaitsForReservations:
		return because(api.WaitTenant, "waits for tenant “%s”, whose open calls have reserved the rest of its hard budget", tenant)
	default:
		return because(api.WaitTenant, "waits for tenant “%s”, which is at its own %s limit", tenant, limit)
	}
}

// tenantNotes names the processes that cannot keep tenants inside their limits and hard budgets, if any has those.
func (s *snapshot) tenantNotes(processes []api.Process) (notes []string) {
	if !s.plans.AnyMetered() {
		return nil
	}
	for _, process := range processes {
		if process.Outdated {
			notes = append(notes, process.ID+" must be upgraded: a worker of the first release ignores tenants' limits and hard budgets.")
		} else if subject := process.MissingTenantPermission; subject != "" {
			notes = append(notes, fmt.Sprintf("%s may not publish to %s, which tenants' limits and hard budgets need. "+
				"Give its NATS user the permissions of this version, and restart it.", process.ID, subject))
		}
	}
	return notes
}

// afterOwnLimits delays a job's start until its tenant's own rates allow it, and the tenant's jobs ahead of it.
func (v *View) afterOwnLimits(start *time.Time, now time.Time, tenant string, place, tokens int) *time.Time {
	own := v.Plans.Of(tenant).Limits
	for _, rate := range []struct{ perMinute, cost float64 }{{own.RPM, 1}, {own.TPM, float64(max(tokens, 1))}} {
		if rate.perMinute > 0 {
			limited := server{opens: now, perSecond: rate.perMinute / 60 / min(rate.cost, max(rate.perMinute, 1))}
			start = new(latest(*start, startAfter(place, []server{limited})))
		}
	}
	return start
}
