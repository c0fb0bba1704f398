package tenants

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// Pass is one call's part of its tenant's limits and hard budget. It belongs to one goroutine at a time, and must be
// closed by Return or Finish. Closing it again does nothing. A tenant with neither has a nil Pass, whose methods do nothing.
type Pass struct {
	limiter *limiter
	// limited is set if the tenant's own limits apply. rates is then what the pass has taken of them.
	limited  bool
	rates    quota.Cost
	size     quota.Size
	hasSlot  bool
	reserved subjects.Outlay

	started, closed bool
}

// Take grants a pass for the tenant's next job, which is not known yet. It reports false if the tenant has no room.
func (ls *Limiters) Take(tenant string) (*Pass, bool) {
	l := ls.use(tenant)
	if l == nil {
		return nil, true
	}
	l.mu.Lock()
	mean := l.estimator.Mean()
	l.mu.Unlock()
	return l.take(mean, nil)
}

// TakeFor is Take and Fit in one write, for a job that is offered. If it reports false, the job must be queued.
func (ls *Limiters) TakeFor(job *subjects.Job) (*Pass, bool) {
	l := ls.use(job.Tenant)
	if l == nil {
		return nil, true
	}
	estimate, refusal := l.estimate(job)
	if refusal != nil {
		return nil, false
	}
	p, granted := l.take(l.ratesOf(job), estimate)
	if granted {
		p.size = sizeOf(job)
	}
	return p, granted
}

func (l *limiter) take(rates quota.Cost, estimate *subjects.Outlay) (*Pass, bool) {
	p, r := &Pass{limiter: l}, &request{estimate: estimate}
	// Without the NATS permission, limits are off and status says so. That is better than jobs that wait for ever.
	p.limited = l.node.Jobs.Plans.Of(l.tenant).Limits != config.TenantLimits{} && l.node.Bus.MissingTenantPermission() == ""
	if p.limited {
		p.rates, r.rates = rates, &rates
	}
	if r.rates != nil || r.estimate != nil {
		l.ask(r)
		if !r.granted {
			return nil, false
		}
	}
	p.hasSlot = r.tookSlot
	if estimate != nil {
		p.reserved = *estimate
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passes++
	return p, true
}

func sizeOf(job *subjects.Job) quota.Size {
	return quota.Size{Input: job.InputTokens, MaxOutput: job.MaxOutputTokens, NoOutput: job.Endpoint == string(wire.Embeddings)}
}

func (l *limiter) ratesOf(job *subjects.Job) quota.Cost {
	inForce := limitsOf(l.node.Jobs.Plans.Of(l.tenant))
	l.mu.Lock()
	defer l.mu.Unlock()
	rates := l.estimator.Cost(sizeOf(job), inForce, 0)
	l.estimator.Saw(rates)
	return rates
}

// estimate is what to reserve for a job. It is nil unless the tenant has a hard budget.
func (l *limiter) estimate(job *subjects.Job) (*subjects.Outlay, *api.Refusal) {
	limit := l.node.Jobs.Plans.Of(l.tenant).Budget
	if !budget.IsHard(limit) {
		return nil, nil
	}
	if why := l.node.Jobs.CannotReserve(); why != nil {
		return nil, why
	}
	estimate, refusal := budget.Estimate(l.node.Config(), limit, job)
	return &estimate, refusal
}

// Affords reports whether a job's call to its current target fits beside what its tenant has spent. It reserves nothing.
func (ls *Limiters) Affords(job *subjects.Job) bool {
	l := ls.find(job.Tenant)
	if l == nil {
		return true
	}
	estimate, refusal := l.estimate(job)
	if estimate == nil || refusal != nil {
		return refusal == nil
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.newDraft().judge(*estimate).Refusal == nil
}

// Fit changes the pass to the job that was pulled from a lane, and reserves its largest cost. If the job must wait,
// the lane is held back until that is worth another try.
func (p *Pass) Fit(job *subjects.Job, lane subjects.Lane) budget.Clearance {
	if p == nil {
		return budget.Clearance{Fits: true}
	}
	l := p.limiter
	estimate, refusal := l.estimate(job)
	if refusal != nil {
		return budget.Clearance{Refusal: refusal}
	}
	p.size = sizeOf(job)
	if estimate != nil {
		r := &request{estimate: estimate}
		l.ask(r)
		if r.keptOut {
			l.keepOut(lane, *estimate)
		}
		if !r.granted {
			return budget.Clearance{Refusal: r.refusal}
		}
		p.reserved = *estimate
	}
	if p.limited {
		rates := l.ratesOf(job)
		l.mu.Lock()
		p.correct(rates)
		l.mu.Unlock()
		l.review()
	}
	return budget.Clearance{Fits: true}
}

func (l *limiter) keepOut(lane subjects.Lane, estimate subjects.Outlay) {
	l.mu.Lock()
	l.keptOut[lane] = waiter{estimate, time.Now().Add(lookAgainAfter)}
	l.reviewLocked()
	l.mu.Unlock()
	l.limiters.changed(l.tenant)
}

// correct changes what the pass has taken of the rates. It needs the limiter's lock.
func (p *Pass) correct(rates quota.Cost) {
	l := p.limiter
	inForce := limitsOf(l.node.Jobs.Plans.Of(l.tenant))
	if p.limited && (!rates.Covers(p.rates, inForce) || !p.rates.Covers(rates, inForce)) {
		l.owed, l.dirty = l.owed.Plus(1, rates.Plus(-1, p.rates)), true
	}
	p.rates = rates
}

// Start says that the provider is being called. From then on only Finish gives anything back.
func (p *Pass) Start() {
	if p != nil {
		p.started = true
	}
}

// Return closes a pass whose call was not made, and gives all of it back. After Start, it charges the estimate.
func (p *Pass) Return() {
	p.close(func() (cost subjects.Outlay) {
		if p.started {
			return p.reserved
		}
		p.correct(quota.Cost{})
		return cost
	})
}

// Finish closes a pass whose call has ended, and charges what that call used.
func (p *Pass) Finish(result *provider.Result, used subjects.Consumption) {
	p.close(func() subjects.Outlay {
		rates := quota.Cost{quota.Requests: 1, quota.Tokens: float64(max(0, used.InputTokens+used.OutputTokens))}
		if result.Kind == provider.Throttled { // the tenant was not served
			rates = quota.Cost{}
		}
		p.correct(rates)
		if result.Kind == provider.Answered {
			p.limiter.estimator.Charged(p.size, wire.Usage{Input: used.InputTokens, Output: used.OutputTokens})
		}
		return budget.Cost(used, p.reserved)
	})
}

// close runs charge with the limiter's lock. The write that follows is not waited for.
func (p *Pass) close(charge func() (cost subjects.Outlay)) {
	if p == nil || p.closed {
		return
	}
	p.closed = true
	l := p.limiter
	defer l.review()
	l.mu.Lock()
	defer l.mu.Unlock()
	l.passes--
	cost := charge()
	if p.reserved != (subjects.Outlay{}) {
		l.holding.Open, l.holding.Charged, l.dirty = l.holding.Open.Minus(p.reserved), l.holding.Charged.Plus(cost), true
	}
	if p.hasSlot {
		l.slots, l.dirty = l.slots-1, true
	}
}
