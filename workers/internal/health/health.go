// Package health tracks which providers are down, for all workers together.
//
// A provider goes down after a run of its own faults, or at once for one that cannot pass by itself, such as
// a bad key. While it is down, one call at a time in the whole cluster may test it: the probe. The gap between
// probes doubles from half a second to eight, and any answer brings the provider back up.
package health

import (
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const (
	// A provider is down after this many faults in a row, from at least that many different jobs.
	faultsToFall = 10
	jobsToFall   = 3

	firstProbeGap = 500 * time.Millisecond
	lastProbeGap  = 8 * time.Second
)

// Tracker reads and writes the shared health of providers.
type Tracker struct {
	node *cluster.Node
	// clearing holds the providers whose count of faults is being reset.
	clearing sync.Map
}

// New returns a Tracker.
func New(node *cluster.Node) *Tracker { return &Tracker{node: node} }

// Of returns a provider's health as last seen.
func (t *Tracker) Of(provider string) subjects.Health {
	return t.node.Controls.Current().Health[provider]
}

// update returns once this worker sees the change, so that its next job does too.
func (t *Tracker) update(provider string, change func(*subjects.Health) bool) (subjects.Health, error) {
	health, err := t.node.Bus.UpdateHealth(t.node.Running, provider, change)
	if err == nil {
		err = t.node.Controls.Refresh(t.node.Running)
	}
	t.node.Warn("write a provider's health", err)
	return health, err
}

// Responded records that the provider dealt with a call, if only to refuse it.
func (t *Tracker) Responded(provider string) {
	health := t.Of(provider)
	if health.Faults == 0 && !health.Down() {
		return
	}
	// One call is enough to reset the count. The others have answers to store, and must not wait behind it.
	if !health.Down() {
		_, busy := t.clearing.LoadOrStore(provider, nil)
		if busy {
			return
		}
		defer t.clearing.Delete(provider)
	}
	wasDown := false
	_, _ = t.update(provider, func(h *subjects.Health) bool {
		wasDown = h.Down()
		changed := h.Faults > 0 || wasDown
		*h = subjects.Health{}
		return changed
	})
	if wasDown {
		t.node.Log.Info("the provider is back", "provider", provider)
	}
}

// Fault is a failed call for which the provider is to blame.
type Fault struct {
	Job, Code string
	// Fatal is set if one such fault is enough, and Probe if the call was the probe.
	Fatal, Probe bool
}

// Failed records a fault, and reports whether the provider is down.
func (t *Tracker) Failed(provider string, fault Fault) (down bool) {
	fell := false
	health, _ := t.update(provider, func(h *subjects.Health) bool {
		now := t.node.Clock.Now()
		fell = false
		if h.Down() {
			h.Probes++
			h.Prober, h.Reason, h.NextProbe = "", fault.Code, now.Add(min(firstProbeGap<<min(h.Probes, 8), lastProbeGap))
			return fault.Probe
		}
		h.Faults++
		if len(h.Jobs) < jobsToFall && !slices.Contains(h.Jobs, fault.Job) {
			h.Jobs = append(h.Jobs, fault.Job)
		}
		fell = fault.Fatal || h.Faults >= faultsToFall && len(h.Jobs) >= jobsToFall
		if fell {
			h.DownSince, h.Reason, h.NextProbe = now, fault.Code, now.Add(firstProbeGap)
		}
		return true
	})
	if fell {
		t.node.Log.Warn("the provider is down; one call at a time will probe it", "provider", provider, "reason", fault.Code)
	}
	return health.Down()
}
