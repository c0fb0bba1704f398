// Package health tracks which accounts and endpoints are down, for all workers together.
//
// One goes down after a run of its own faults, or at once for a fault that cannot pass by itself, such as
// a bad key. While it is down, one call at a time in the whole cluster may test it: the probe. The gap between
// probes doubles from half a second to eight, and any answer brings it back up. If no work comes to probe it with,
// its state becomes unknown: calls may go again, and the first fault takes it down.
package health

import (
	"sync"
	"time"

	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const (
	// maxEndpoints bounds how many failing endpoints are tracked, beyond those that the configuration names.
	maxEndpoints = 1024
	// staleFault is the age at which a fault that is not written yet no longer counts.
	staleFault = time.Second
)

// Tracker reads and writes the shared health of accounts and endpoints.
type Tracker struct {
	node *cluster.Node
	// clearing holds the accounts and endpoints whose count of faults is being reset.
	clearing sync.Map
}

// New returns a Tracker.
func New(node *cluster.Node) *Tracker { return &Tracker{node: node} }

// Of returns the health of an account or an endpoint, as last seen.
func (t *Tracker) Of(endpoint subjects.Endpoint) subjects.Health {
	return t.node.Controls.Current().HealthOf(endpoint)
}

// update returns once this worker sees the change, so that its next job does too.
func (t *Tracker) update(endpoint subjects.Endpoint, change func(h *subjects.Health, now time.Time) bool) (subjects.Health, error) {
	if !t.tracks(endpoint) {
		return subjects.Health{}, nil
	}
	health, err := t.node.Bus.UpdateEndpoint(t.node.Running, endpoint, func(h *subjects.Health) bool {
		now := t.node.Clock.Now()
		h.ChangedAt = now
		return change(h, now)
	})
	if err == nil {
		err = t.node.Controls.Refresh(t.node.Running)
	}
	t.node.Warn("write a provider's health", err)
	return health, err
}

func (t *Tracker) tracks(endpoint subjects.Endpoint) bool {
	tracked := t.node.Controls.Current().Endpoints
	_, known := tracked[endpoint]
	return endpoint.Model == "" || known || len(tracked) < maxEndpoints || t.node.Config().Names(endpoint.Provider, endpoint.Model)
}

// Responded records that an account or an endpoint dealt with a call, if only to refuse it.
func (t *Tracker) Responded(endpoint subjects.Endpoint) {
	health := t.Of(endpoint)
	if !hasFailed(health, t.node.Clock.Now()) {
		return
	}
	// One call is enough to reset the count. The others have answers to store, and must not wait behind it.
	if !health.Down() {
		_, busy := t.clearing.LoadOrStore(endpoint, nil)
		if busy {
			return
		}
		defer t.clearing.Delete(endpoint)
	}
	wasDown := false
	_, _ = t.update(endpoint, func(h *subjects.Health, now time.Time) bool {
		wasDown = h.Down()
		return reset(h, now)
	})
	if wasDown {
		t.node.Log.Info("the provider is back", t.named(endpoint)...)
	}
}

// Failed records a fault of an account or an endpoint, and reports whether that is now down for the job's tenant.
func (t *Tracker) Failed(endpoint subjects.Endpoint, fault Fault) (down bool) {
	if endpoint.Model == "" || fault.Fatal {
		fault.Tenant = "" // no request can have caused it
	}
	wentDown, failedAt := false, time.Now()
	health, _ := t.update(endpoint, func(h *subjects.Health, now time.Time) bool {
		wentDown = false
		// After a stall of NATS, scattered faults would all be written together, and look like a run.
		if time.Since(failedAt) > staleFault && !fault.Fatal && !fault.Probe {
			return false
		}
		wasDown := h.Down()
		changed := fail(h, fault, now)
		wentDown = h.Down() && !wasDown
		return changed
	})
	if wentDown {
		t.node.Log.Warn("the provider is down; one call at a time will probe it", append(t.named(endpoint), "reason", fault.Code)...)
	}
	return isDown(health, fault.Tenant, t.node.Clock.Now())
}

// CoolDown holds back an endpoint's jobs after a refusal that is that endpoint's alone, and says for how long.
// asked is the provider's Retry-After, or zero.
func (t *Tracker) CoolDown(endpoint subjects.Endpoint, asked time.Duration) time.Duration {
	retry := t.node.Config().Retry
	health, _ := t.update(endpoint, func(h *subjects.Health, now time.Time) bool { return coolDown(h, asked, retry, now) })
	return max(health.CooldownUntil.Sub(t.node.Clock.Now()), retry.Base)
}

// Refused records a refusal that can mean either a rate limit or a lack of credit. It reports whether such refusals
// have lasted too long for a rate limit.
func (t *Tracker) Refused(endpoint subjects.Endpoint) (lasted bool) {
	lastChange := t.Of(endpoint).ChangedAt
	_, _ = t.update(endpoint, func(h *subjects.Health, now time.Time) bool {
		lasted = refuse(h, lastChange, now)
		return true
	})
	return lasted
}

// named gives the log's attributes. A model that the configuration does not name is a caller's text, so it is left out.
func (t *Tracker) named(endpoint subjects.Endpoint) []any {
	attributes := []any{"provider", endpoint.Provider}
	if endpoint.Model == "" {
		return attributes
	}
	if t.node.Config().Names(endpoint.Provider, endpoint.Model) {
		return append(attributes, "model", endpoint.Model)
	}
	return append(attributes, "model", "*")
}
