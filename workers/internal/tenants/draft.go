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

// draft is a copy of a tenant's state, with all that its limiter has not written yet.
type draft struct {
	subjects.TenantUse
	holder string
	now    time.Time
	lease  time.Duration
	limits api.Limits
	budget config.Budget
	// balance is nil unless the tenant has a hard budget, or this limiter has reserved under one.
	balance *budget.Balance
	// slots is how many this limiter holds.
	slots int
}

// newDraft needs l.mu.
func (l *limiter) newDraft() *draft {
	plans := l.node.Jobs.Plans
	if latest := plans.Use(l.tenant); latest.Revision != l.heard {
		l.heard = latest.Revision
		if latest.Revision > l.state.Revision {
			l.state = latest
		}
	}
	plan := plans.Of(l.tenant)
	d := &draft{
		TenantUse: l.state, holder: l.holder, now: l.node.Clock.Now(), lease: l.node.Lease(), slots: l.slots,
		limits: limitsOf(plan), budget: plan.Budget,
	}
	d.Meter.Slots = maps.Clone(d.Meter.Slots)
	if ahead := d.Meter.At.Sub(d.now); ahead > time.Minute { // a restore has brought it from another clock
		d.Meter.At = d.now
	} else if ahead > 0 {
		d.now = d.Meter.At
	}
	if l.owed != (quota.Cost{}) {
		quota.Correct(&d.Meter, d.limits, l.owed, d.now)
	}
	// What was spent under higher limits must not hold the tenant back for long under these.
	limits.CutDebt(&d.Meter, d.limits)
	d.Meter.Spent.Requests = min(d.Meter.Spent.Requests, quota.Capacity(d.limits)[quota.Requests]+1)

	if budget.IsHard(d.budget) || l.holding != (subjects.Holding{}) {
		d.balance = plans.Balance(l.tenant, d.Budget, d.now)
		if _, remembered := d.balance.Holders[d.holder]; !remembered {
			d.balance.Holders[d.holder] = subjects.Holding{Charged: l.written}
		}
		d.balance.Hold(d.holder, subjects.Holding{Open: l.holding.Open, Charged: l.holding.Charged, Until: d.now.Add(d.lease)})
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

func (d *draft) judge(estimate subjects.Outlay) budget.Clearance {
	if !budget.IsHard(d.budget) {
		return budget.Clearance{Fits: true}
	}
	return d.balance.Judge(d.budget, estimate)
}

// grant answers a request, and reports whether that has changed the draft.
func (d *draft) grant(r *request) (changed bool) {
	r.granted, r.refusal, r.keptOut, r.tookSlot = false, nil, false, false
	if wait, _ := d.roomIn(); r.rates != nil && wait > 0 {
		return false
	}
	if r.estimate != nil && d.balance != nil {
		clearance := d.balance.Reserve(d.holder, d.budget, *r.estimate)
		r.refusal, r.keptOut = clearance.Refusal, clearance.MustWait()
		// Edges and keepers must learn why the job waits, but need not be told again for each one.
		if r.keptOut && d.now.Sub(d.balance.KeptOutAt) > lookAgainAfter/2 {
			d.balance.KeptOutAt = d.now
			return true
		}
		if !clearance.Fits {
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
	if d.balance != nil {
		d.Budget = d.balance.BudgetState
	}
	return d.TenantUse
}
