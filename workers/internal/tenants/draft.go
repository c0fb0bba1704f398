package tenants

import (
	"maps"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// draft is a copy of a tenant's state, with all that its gate has not written yet.
type draft struct {
	subjects.TenantUse
	holder string
	now    time.Time
	lease  time.Duration
	limits api.Limits
	budget config.Budget
	// account is nil unless the tenant has a hard budget, or this gate has reserved under one.
	account *budget.Account
	// slots is how many this gate holds.
	slots int
}

// newDraft needs g.mu.
func (g *gate) newDraft() *draft {
	plans := g.node.Jobs.Plans
	if latest := plans.Use(g.tenant); latest.Revision != g.heard {
		g.heard = latest.Revision
		if latest.Revision > g.state.Revision {
			g.state = latest
		}
	}
	plan := plans.Of(g.tenant)
	d := &draft{
		TenantUse: g.state, holder: g.holder, now: g.node.Clock.Now(), lease: g.node.Lease(), slots: g.slots,
		limits: limitsOf(plan), budget: plan.Budget,
	}
	d.Meter.Slots = maps.Clone(d.Meter.Slots)
	if ahead := d.Meter.At.Sub(d.now); ahead > time.Minute { // a restore has brought it from another clock
		d.Meter.At = d.now
	} else if ahead > 0 {
		d.now = d.Meter.At
	}
	if g.owed != (quota.Cost{}) {
		quota.Correct(&d.Meter, d.limits, g.owed, d.now)
	}
	// What was spent under higher limits must not hold the tenant back for long under these.
	limits.CutDebt(&d.Meter, d.limits)
	d.Meter.Spent.Requests = min(d.Meter.Spent.Requests, quota.Capacity(d.limits)[quota.Requests]+1)

	if budget.IsHard(d.budget) || g.holding != (subjects.Holding{}) {
		d.account = plans.Account(g.tenant, d.Budget, d.now)
		if _, remembered := d.account.Holders[d.holder]; !remembered {
			d.account.Holders[d.holder] = subjects.Holding{Charged: g.written}
		}
		d.account.Hold(d.holder, subjects.Holding{Open: g.holding.Open, Charged: g.holding.Charged, Until: d.now.Add(d.lease)})
	}
	return d
}

func limitsOf(plan config.Plan) api.Limits {
	return api.Limits{RPM: plan.Limits.RPM, TPM: plan.Limits.TPM, Concurrency: plan.Limits.Concurrency, BurstSeconds: 1}
}

// roomIn says how long it is until the tenant's limits allow another call, and names the one that it waits for. A call
// needs no tokens to start, only no debt, so that the answer is the same whichever job comes next.
func (d *draft) roomIn() (wait time.Duration, limit string) {
	if d.limits.Concurrency > 0 && d.slots+quota.HeldByOthers(&d.Meter, d.holder, d.now) >= d.limits.Concurrency {
		return lookAgainAfter, api.WaitsForConcurrency
	}
	waitUnder := func(rate api.Limits) time.Duration {
		rate.BurstSeconds = d.limits.BurstSeconds
		return quota.Earliest(&d.Meter, rate, quota.Cost{quota.Requests: 1}, d.now).Sub(d.now)
	}
	requests, tokens := waitUnder(api.Limits{RPM: d.limits.RPM}), waitUnder(api.Limits{TPM: d.limits.TPM})
	if tokens > requests {
		return tokens, api.WaitsForTPM
	}
	return requests, api.WaitsForRPM
}

func (d *draft) judge(estimate subjects.Outlay) budget.Verdict {
	if !budget.IsHard(d.budget) {
		return budget.Verdict{Fits: true}
	}
	return d.account.Judge(d.budget, estimate)
}

// grant answers a request, and reports whether that has changed the draft.
func (d *draft) grant(r *request) (changed bool) {
	r.granted, r.refusal, r.keptOut, r.tookSlot = false, nil, false, false
	if wait, _ := d.roomIn(); r.rates != nil && wait > 0 {
		return false
	}
	if r.estimate != nil && d.account != nil {
		verdict := d.account.Reserve(d.holder, d.budget, *r.estimate)
		r.refusal, r.keptOut = verdict.Refusal, verdict == budget.Verdict{}
		// Edges and keepers must learn why the job waits, but need not be told again for each one.
		if r.keptOut && d.now.Sub(d.account.KeptOutAt) > lookAgainAfter/2 {
			d.account.KeptOutAt = d.now
			return true
		}
		if !verdict.Fits {
			return false
		}
	}
	if r.rates != nil {
		quota.Take(&d.Meter, d.limits, *r.rates, d.now)
		r.tookSlot = d.limits.Concurrency > 0
	}
	if r.tookSlot {
		d.slots++
	}
	r.granted = true
	return r.rates != nil || r.estimate != nil
}

// finish returns the state to store.
func (d *draft) finish() subjects.TenantUse {
	quota.Hold(&d.Meter, d.holder, d.slots, d.now, d.lease)
	switch wait, limit := d.roomIn(); {
	case limit == api.WaitsForConcurrency: // until a write frees a slot, or their leases end
		d.WaitsFor, d.WaitsUntil = limit, d.now.Add(d.lease)
	case wait > 0:
		d.WaitsFor, d.WaitsUntil = limit, d.now.Add(wait)
	case d.WaitsUntil.After(d.now):
		d.WaitsUntil = d.now
	}
	if d.account != nil {
		d.Budget = d.account.BudgetState
	}
	return d.TenantUse
}
