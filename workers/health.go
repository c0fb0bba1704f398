package workers

import (
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

const (
	// A provider is down after this many of its own faults in a row, from at least that many jobs.
	faultsToFall = 10
	jobsToFall   = 3

	firstProbeGap = 500 * time.Millisecond
	lastProbeGap  = 8 * time.Second
)

func (w *Worker) health(provider string) subjects.Health {
	return w.controls.Current().Health[provider]
}

// changeHealth returns once this worker sees the change, so that its next job does.
func (w *Worker) changeHealth(provider string, change func(*subjects.Health) bool) (subjects.Health, error) {
	health, err := w.Bus.UpdateHealth(w.living, provider, change)
	if err == nil {
		err = w.controls.Refresh(w.living)
	}
	w.warn("write a provider's health", err)
	return health, err
}

// noteAlive records that the provider dealt with a call, if only to refuse it.
func (w *Worker) noteAlive(provider string) {
	health := w.health(provider)
	if health.Faults == 0 && !health.Down() {
		return
	}
	// One call is enough to say so. The others have answers to store, and must not queue up behind it.
	if !health.Down() {
		if _, busy := w.clearing.LoadOrStore(provider, nil); busy {
			return
		}
		defer w.clearing.Delete(provider)
	}
	wasDown := false
	_, _ = w.changeHealth(provider, func(h *subjects.Health) bool {
		wasDown = h.Down()
		changed := h.Faults > 0 || wasDown
		*h = subjects.Health{}
		return changed
	})
	if wasDown {
		w.Log.Info("the provider is back", "provider", provider)
	}
}

// noteFault records a fault of the provider's own, and reports whether the provider is down.
// A fatal one, such as bad credentials, needs no second.
func (w *Worker) noteFault(provider, job, code string, fatal, probe bool) bool {
	fell := false
	health, _ := w.changeHealth(provider, func(h *subjects.Health) bool {
		now := w.clock.now()
		if fell = false; h.Down() {
			h.Probes++
			h.Prober, h.Reason, h.NextProbe = "", code, now.Add(min(firstProbeGap<<min(h.Probes, 8), lastProbeGap))
			return probe
		}
		if h.Faults++; len(h.Jobs) < jobsToFall && !slices.Contains(h.Jobs, job) {
			h.Jobs = append(h.Jobs, job)
		}
		if fell = fatal || h.Faults >= faultsToFall && len(h.Jobs) >= jobsToFall; fell {
			h.DownSince, h.Reason, h.NextProbe = now, code, now.Add(firstProbeGap)
		}
		return true
	})
	if fell {
		w.Log.Warn("the provider is down; one call at a time will probe it", "provider", provider, "reason", code)
	}
	return health.Down()
}

// untilProbe says how long a provider takes no call. It is zero if it is up or a probe is due.
func (w *Worker) untilProbe(provider string) time.Duration {
	if health := w.health(provider); health.Down() {
		return max(0, health.NextProbe.Sub(w.clock.now()))
	}
	return 0
}

// clearToCall reports whether the permit's call may go to the provider. If that is down, the call must
// win the right to be its probe.
func (w *Worker) clearToCall(provider string, p *permit) bool {
	if p.probe || !w.health(provider).Down() {
		return true
	}
	health, err := w.changeHealth(provider, func(h *subjects.Health) bool {
		now := w.clock.now()
		if p.probe = h.Down() && !h.NextProbe.After(now); p.probe {
			h.Prober, h.NextProbe = w.id, now.Add(w.Settings.Current().Jobs.Lease)
		}
		return p.probe
	})
	p.probe = p.probe && err == nil
	return p.probe || err == nil && !health.Down()
}

// holdProbe keeps this worker's right to probe for that long. Zero gives it up.
func (w *Worker) holdProbe(provider string, length time.Duration) {
	_, _ = w.changeHealth(provider, func(h *subjects.Health) bool {
		if h.Prober != w.id {
			return false
		}
		if h.NextProbe = w.clock.now().Add(length); length == 0 {
			h.Prober = ""
		}
		return true
	})
}
