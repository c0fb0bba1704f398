package health

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// Probe is one call's right to test a provider that is down. It lasts for a lease, unless it is renewed.
type Probe struct {
	tracker  *Tracker
	provider string
}

// UntilProbe says how long a provider takes no call. It is zero if the provider is up or a probe is due.
func (t *Tracker) UntilProbe(provider string) time.Duration {
	health := t.Of(provider)
	if !health.Down() {
		return 0
	}
	return max(0, health.NextProbe.Sub(t.node.Clock.Now()))
}

// OtherProbeBy is how long a failed job must stay away for another job to get the next probe.
func (t *Tracker) OtherProbeBy(provider string) time.Duration {
	return t.UntilProbe(provider) + firstProbeGap
}

// Admit reports whether a call may go to the provider now. If the provider is down, only the call that
// wins the Probe may.
func (t *Tracker) Admit(provider string) (probe *Probe, admitted bool) {
	if !t.Of(provider).Down() {
		return nil, true
	}
	won := false
	health, err := t.update(provider, func(h *subjects.Health) bool {
		now := t.node.Clock.Now()
		won = h.Down() && !h.NextProbe.After(now)
		if won {
			h.Prober, h.NextProbe = t.node.ID, now.Add(t.node.Lease())
		}
		return won
	})
	if err == nil && won {
		return &Probe{t, provider}, true
	}
	return nil, err == nil && !health.Down()
}

// Renew keeps the right for another lease.
func (p *Probe) Renew() { p.keep(p.tracker.node.ID, p.tracker.node.Lease()) }

// Release gives up a probe that has shown nothing, so that another call can make it at once.
func (p *Probe) Release() { p.keep("", 0) }

func (p *Probe) keep(prober string, length time.Duration) {
	node := p.tracker.node
	_, _ = p.tracker.update(p.provider, func(h *subjects.Health) bool {
		if h.Prober != node.ID {
			return false
		}
		h.Prober, h.NextProbe = prober, node.Clock.Now().Add(length)
		return true
	})
}
