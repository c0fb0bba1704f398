package limiter

import (
	"time"

	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// OnRefund has Refund report the weight that a large call gets back.
func (p *Permit) OnRefund(report func(weight float64)) { p.onRefund = report }

// Refund gives back what the provider has not counted of a call that it did not answer. It must come before Throttle,
// which fixes what is owed at the end of the cool-down, and before Finish.
func (p *Permit) Refund(result *provider.Result) {
	p.unanswered = result.Kind != provider.Answered
	if !p.unanswered || result.Kind == provider.Cut || result.Code == provider.CodeTooLarge {
		return
	}
	l := p.limiter
	l.mu.Lock()
	now, inForce := l.view()
	counted := p.counted(result, quota.Capacity(inForce))
	refund := p.cost.Less(counted)
	large, weight := refund.Large(inForce), quota.Weight(l.sources(&l.state).Stated(), refund)
	if limits.HasTokenRate(inForce) {
		l.owed = l.owed.Plus(-1, refund)
		l.flushIn(prepaidLife)
	}
	l.mu.Unlock()

	if large && p.onRefund != nil {
		p.onRefund(weight)
	}
	rests := large && (p.oversized || result.Kind != provider.Throttled)
	uncounted := inForce.RPD > 0 && wasNeverSent(result)
	if large || uncounted || p.share != "" {
		l.update("refund a call", func(d *draft) bool {
			p.resizeShare(d, counted)
			if rests {
				d.Rest(p.tenant, d.now.Add(min(max(now.Sub(p.begunAt), shortestRest), time.Minute)))
			}
			if uncounted {
				quota.Refund(&d.Meter, d.limits, quota.Cost{quota.Requests: 1}, p.start)
			}
			return !limits.None(d.limits)
		})
	}
	p.cost = counted
}

// counted is what stays charged. Providers count a request that they refuse, but not its tokens.
func (p *Permit) counted(result *provider.Result, bucket quota.Cost) quota.Cost {
	var tokens quota.Cost
	switch {
	case result.Kind == provider.Aborted && (result.Usage.Output > 0 || !p.oversized):
		tokens = p.cost
	case result.Kind == provider.Aborted, result.Kind == provider.Faulted && !wasNeverSent(result):
		// It is not known whether the provider counted it. Leaving no debt keeps each retry from costing another minute.
		tokens = p.cost.Less(p.cost.Less(bucket))
	}
	tokens[quota.Requests] = p.cost[quota.Requests]
	return tokens
}

// wasNeverSent reports whether no connection was made, or Sluice itself refused the request.
func wasNeverSent(result *provider.Result) bool {
	if result.Kind == provider.Rejected {
		return result.Code != provider.CodeRejected
	}
	return result.Kind == provider.Faulted && result.Scope == provider.AccountScope && result.Status == 0
}
