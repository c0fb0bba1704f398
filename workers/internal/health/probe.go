package health

import (
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// Probe is one call's right to test an account, an endpoint or both, which are down. It lasts for a lease,
// unless it is renewed.
type Probe struct {
	tracker *Tracker
	tests   []subjects.Endpoint
}

// IsDown reports whether an account or an endpoint is known to be down for a tenant.
func (t *Tracker) IsDown(endpoint subjects.Endpoint, tenant string) bool {
	return isDown(t.Of(endpoint), tenant, t.node.Clock.Now())
}

func isDown(h subjects.Health, tenant string, now time.Time) bool {
	return h.State(now) == subjects.Down && (h.Tenant == "" || h.Tenant == tenant)
}

// ClosedFor says how long an account or an endpoint takes no call of a tenant. It is zero if a probe is due.
func (t *Tracker) ClosedFor(endpoint subjects.Endpoint, tenant string) time.Duration {
	health := t.Of(endpoint)
	if !health.Down() && health.Throttles == 0 {
		return 0
	}
	now := t.node.Clock.Now()
	if isDown(health, tenant, now) {
		return max(0, probeDue(health, tenant).Sub(now))
	}
	return max(0, health.CooldownUntil.Sub(now))
}

// Obstacle is the event that a tenant's jobs meet while an account or an endpoint is closed, or nil.
func (t *Tracker) Obstacle(endpoint subjects.Endpoint, tenant string) lifecycle.Event {
	closed, health := t.ClosedFor(endpoint, tenant), t.Of(endpoint)
	switch {
	case closed == 0:
		return nil
	case !t.IsDown(endpoint, tenant):
		return lifecycle.Throttled{For: closed}
	case endpoint.Model == "":
		return lifecycle.EndpointDown{Why: api.ProviderDown.Refuse("the provider %q is down (%s)", endpoint.Provider, health.Reason)}
	default:
		return lifecycle.EndpointDown{Why: api.ProviderDown.Refuse("the provider %q is down for the model %q (%s)", endpoint.Provider, endpoint.Model, health.Reason)}
	}
}

// OtherProbeBy is how long to delay a failed job, so that another job gets the next probe.
func (t *Tracker) OtherProbeBy(job *subjects.Job) time.Duration {
	endpoint := job.Destination()
	return max(t.ClosedFor(endpoint.Account(), job.Tenant), t.ClosedFor(endpoint, job.Tenant)) + firstProbeGap
}

// Admit reports whether a job's call may go out now. If its account or its endpoint is down, only the call that
// wins the Probe may.
func (t *Tracker) Admit(job *subjects.Job) (probe *Probe, admitted bool) {
	endpoint := job.Destination()
	for _, level := range []subjects.Endpoint{endpoint.Account(), endpoint} {
		won, open := t.enter(level, job.Tenant)
		if !open {
			probe.Release()
			return nil, false
		}
		if won && probe == nil {
			probe = &Probe{tracker: t}
		}
		if won {
			probe.tests = append(probe.tests, level)
		}
	}
	return probe, true
}

// enter reports whether a call may pass one level, and whether it does so as its probe.
func (t *Tracker) enter(level subjects.Endpoint, tenant string) (asProbe, open bool) {
	if t.ClosedFor(level, tenant) > 0 {
		return false, false
	}
	if !t.IsDown(level, tenant) {
		return false, true
	}
	health, err := t.update(level, func(h *subjects.Health, now time.Time) bool {
		asProbe = h.Down() && !probeDue(*h, tenant).After(now)
		if asProbe {
			h.Prober, h.NextProbe = t.node.ID, now.Add(t.node.Lease())
		}
		return asProbe
	})
	return asProbe && err == nil, err == nil && (asProbe || !health.Down())
}

// Tests reports whether the call is the probe of that account or endpoint. A nil Probe tests nothing.
func (p *Probe) Tests(level subjects.Endpoint) bool {
	return p != nil && slices.Contains(p.tests, level)
}

// Renew keeps the right for another lease.
func (p *Probe) Renew() { p.keep(p.tracker.node.ID, p.tracker.node.Lease()) }

// Release gives up a probe where it has shown nothing, so that another call can make it at once. It does nothing
// on a nil Probe.
func (p *Probe) Release() {
	if p != nil {
		p.keep("", 0)
	}
}

func (p *Probe) keep(prober string, length time.Duration) {
	for _, level := range p.tests {
		_, _ = p.tracker.update(level, func(h *subjects.Health, now time.Time) bool {
			if h.Prober != p.tracker.node.ID {
				return false
			}
			h.Prober, h.NextProbe = prober, now.Add(length)
			return true
		})
	}
}
