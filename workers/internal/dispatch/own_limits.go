package dispatch

import (
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/tenants"
)

// A tenant that has no room under its own limits leaves every quota's schedule until it has. So it costs the others
// nothing, however many such tenants there are and whatever their priority.

// tenantChanged updates the schedules when a tenant reaches its own limits, or has room again.
func (g *Group) tenantChanged(tenant string) {
	for _, lane := range g.backlog.reviewTenant(tenant) {
		g.Wake(lane)
	}
}

// reviewTenant returns the tenant's lanes whose jobs may run.
func (b *backlog) reviewTenant(tenant string) (open []subjects.Lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.byTenant[tenant] {
		if l.waiting.count == 0 {
			continue
		}
		b.review(l)
		if l.heldSince.IsZero() {
			open = append(open, l.Lane)
		}
	}
	return open
}

// noteHold keeps the time for which a pool's lane is held back out of its age. Otherwise its jobs would go to an
// overflow member, or leave their conversation's home, although their own member had room all along.
func (l *lane) noteHold(now time.Time) {
	held := slices.ContainsFunc(l.seats, func(s *seat) bool { return s.heldBack })
	switch {
	case held && l.heldSince.IsZero():
		l.heldSince = now
	case !held && !l.heldSince.IsZero():
		if len(l.seats) > 1 {
			l.waiting.postpone(now.Sub(l.heldSince), now)
		}
		l.heldSince = time.Time{}
	}
}

// takePass takes a lane's tenant's pass. A permit that allows no call needs none.
func (d *dispatcher) takePass(permit *limiter.Permit, lane subjects.Lane) (*tenants.Pass, bool) {
	if !permit.AllowsCall() {
		return nil, true
	}
	return d.group.TenantLimiters.Take(lane.Tenant)
}

// affordable leaves out the members of a pool that are too expensive for the job's hard budget. If no other is up, it
// leaves out none, and fitBudget refuses the job.
func (g *Group) affordable(job *subjects.Job, members []member) []member {
	if !budget.IsHard(g.node.Jobs.Plans.Of(job.Tenant).Budget) {
		return members
	}
	bound := *job
	within := slices.DeleteFunc(slices.Clone(members), func(m member) bool {
		bound.Member = m.chosen()
		return !g.TenantLimiters.Affords(&bound)
	})
	if slices.ContainsFunc(within, func(m member) bool { return !m.down }) {
		return within
	}
	return members
}

// fitBudget reports whether a pulled job may start. If not, it has handed the job back or begun to end it.
func (d *dispatcher) fitBudget(message *call.Message, job *subjects.Job, pass *tenants.Pass, weight float64) bool {
	clearance := pass.Fit(job, message.Lane)
	if clearance.Fits {
		return true
	}
	d.chargeDiverted(message, weight)
	if clearance.Refusal != nil {
		go d.group.calls.Open(job, message, nil, d).Refuse(clearance.Refusal)
	} else {
		d.HandBack(message, 0)
	}
	return false
}
