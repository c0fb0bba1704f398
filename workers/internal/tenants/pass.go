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
	gate *gate
	// limited is set if it has taken rates, which are what it has taken.
	limited  bool
	rates    quota.Cost
	size     quota.Size
	hasSlot  bool
	reserved subjects.Outlay

	started, closed bool
}

// Take grants a pass for the tenant's next job, which is not known yet. It reports false if the tenant has no room.
func (gs *Gates) Take(tenant string) (*Pass, bool) {
	g := gs.use(tenant)
	if g == nil {
		return nil, true
	}
	g.mu.Lock()
	mean := g.estimator.Mean()
	g.mu.Unlock()
	return g.take(mean, nil)
}

// TakeFor is Take and Fit in one write, for a job that is offered. If it reports false, the job must be queued.
func (gs *Gates) TakeFor(job *subjects.Job) (*Pass, bool) {
	g := gs.use(job.Tenant)
	if g == nil {
		return nil, true
	}
	estimate, refusal := g.estimate(job)
	if refusal != nil {
		return nil, false
	}
	p, granted := g.take(g.ratesOf(job), estimate)
	if granted {
		p.size = sizeOf(job)
	}
	return p, granted
}

func (g *gate) take(rates quota.Cost, estimate *subjects.Outlay) (*Pass, bool) {
	p, r := &Pass{gate: g}, &request{estimate: estimate}
	// Without the permission, limits are off and status says so. That is better than jobs that wait for ever.
	p.limited = g.node.Jobs.Plans.Of(g.tenant).Limits != config.TenantLimits{} && g.node.Bus.MissingTenantPermission() == ""
	if p.limited {
		p.rates, r.rates = rates, &rates
	}
	if r.rates != nil || r.estimate != nil {
		g.ask(r)
		if !r.granted {
			return nil, false
		}
	}
	p.hasSlot = r.tookSlot
	if estimate != nil {
		p.reserved = *estimate
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes++
	return p, true
}

func sizeOf(job *subjects.Job) quota.Size {
	return quota.Size{Input: job.InputTokens, MaxOutput: job.MaxOutputTokens, NoOutput: job.Endpoint == string(wire.Embeddings)}
}

func (g *gate) ratesOf(job *subjects.Job) quota.Cost {
	inForce := limitsOf(g.node.Jobs.Plans.Of(g.tenant))
	g.mu.Lock()
	defer g.mu.Unlock()
	rates := g.estimator.Cost(sizeOf(job), inForce, 0)
	g.estimator.Saw(rates)
	return rates
}

// estimate is what to reserve for a job. It is nil unless the tenant has a hard budget.
func (g *gate) estimate(job *subjects.Job) (*subjects.Outlay, *api.Refusal) {
	limit := g.node.Jobs.Plans.Of(g.tenant).Budget
	if !budget.IsHard(limit) {
		return nil, nil
	}
	if why := g.node.Jobs.CannotReserve(); why != nil {
		return nil, why
	}
	estimate, refusal := budget.Estimate(g.node.Config(), limit, job)
	return &estimate, refusal
}

// Affords reports whether a job's call to its current target fits beside what its tenant has spent. It reserves nothing.
func (gs *Gates) Affords(job *subjects.Job) bool {
	g := gs.find(job.Tenant)
	if g == nil {
		return true
	}
	estimate, refusal := g.estimate(job)
	if estimate == nil || refusal != nil {
		return refusal == nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.newDraft().judge(*estimate).Refusal == nil
}

// Fit changes the pass to the job that was pulled from a lane, and reserves its largest cost. If the job must wait,
// the lane is held back until that is worth another try.
func (p *Pass) Fit(job *subjects.Job, lane subjects.Lane) budget.Verdict {
	if p == nil {
		return budget.Verdict{Fits: true}
	}
	g := p.gate
	estimate, refusal := g.estimate(job)
	if refusal != nil {
		return budget.Verdict{Refusal: refusal}
	}
	p.size = sizeOf(job)
	if estimate != nil {
		r := &request{estimate: estimate}
		g.ask(r)
		if r.keptOut {
			g.keepOut(lane, *estimate)
		}
		if !r.granted {
			return budget.Verdict{Refusal: r.refusal}
		}
		p.reserved = *estimate
	}
	if p.limited {
		rates := g.ratesOf(job)
		g.mu.Lock()
		p.correct(rates)
		g.mu.Unlock()
		g.review()
	}
	return budget.Verdict{Fits: true}
}

func (g *gate) keepOut(lane subjects.Lane, estimate subjects.Outlay) {
	g.mu.Lock()
	g.keptOut[lane] = waiter{estimate, time.Now().Add(lookAgainAfter)}
	g.reviewLocked()
	g.mu.Unlock()
	g.gates.changed(g.tenant)
}

// correct changes what the pass has taken of the rates. It needs the gate's lock.
func (p *Pass) correct(rates quota.Cost) {
	g := p.gate
	inForce := limitsOf(g.node.Jobs.Plans.Of(g.tenant))
	if p.limited && (!rates.Covers(p.rates, inForce) || !p.rates.Covers(rates, inForce)) {
		g.owed, g.dirty = g.owed.Plus(1, rates.Plus(-1, p.rates)), true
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
			p.gate.estimator.Charged(p.size, wire.Usage{Input: used.InputTokens, Output: used.OutputTokens})
		}
		return budget.Cost(used, p.reserved)
	})
}

// close runs settle with the gate's lock. The write that follows is not waited for.
func (p *Pass) close(settle func() (cost subjects.Outlay)) {
	if p == nil || p.closed {
		return
	}
	p.closed = true
	g := p.gate
	defer g.review()
	g.mu.Lock()
	defer g.mu.Unlock()
	g.passes--
	cost := settle()
	if p.reserved != (subjects.Outlay{}) {
		g.holding.Open, g.holding.Charged, g.dirty = g.holding.Open.Minus(p.reserved), g.holding.Charged.Plus(cost), true
	}
	if p.hasSlot {
		g.slots, g.dirty = g.slots-1, true
	}
}
