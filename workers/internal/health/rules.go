package health

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// The functions here say how each result changes a Health, and whether it did. They do no I/O.

const (
	// An account or an endpoint is down after outageFaults faults in a row, from at least outageJobs different jobs.
	outageFaults = 10
	outageJobs   = 3

	firstProbeGap = 500 * time.Millisecond
	lastProbeGap  = 8 * time.Second

	// longestThrottle is how long refusals may go on and still count as a rate limit, which resets each minute.
	longestThrottle = 2 * time.Minute
	// longestCooldown bounds the wait that a provider can ask of one endpoint.
	longestCooldown = 10 * time.Minute
)

// Fault is a failed call for which the provider is to blame.
type Fault struct {
	Job, Code string
	// Message, Model and Route are for status and for an operator's probe.
	Message, Model, Route string
	// Tenant is empty if the request cannot have caused the fault.
	Tenant string
	// Fatal is set if one such fault is enough, and Probe if the call was the probe.
	Fatal, Probe bool
}

func fail(h *subjects.Health, fault Fault, now time.Time) bool {
	h.LastFault = subjects.Fault{At: now, Code: fault.Code, Message: fault.Message, Model: fault.Model, Route: fault.Route}
	h.FailingSince = cmp.Or(h.FailingSince, h.DownSince, now)
	if h.Down() {
		// Calls that began before the outage say nothing new.
		isNews := fault.Probe || h.State(now) == subjects.Unknown
		if h.Tenant != "" && h.Tenant != fault.Tenant {
			count(h, fault)
			if !isNews {
				return true
			}
		}
		h.Probes++
		h.Prober, h.Reason, h.NextProbe = "", fault.Code, now.Add(min(firstProbeGap<<min(h.Probes, 8), lastProbeGap))
		h.OwnProbe = h.NextProbe
		if fault.Tenant != "" && fault.Tenant == h.ProbedBy { // or one tenant's bad jobs could keep it down for all
			h.NextProbe = now
		}
		h.ProbedBy = fault.Tenant
		return isNews
	}
	count(h, fault)
	if fault.Fatal || h.Faults >= outageFaults && len(h.Jobs) >= outageJobs {
		h.DownSince, h.Reason, h.NextProbe = now, fault.Code, now.Add(firstProbeGap)
	}
	return true
}

// probeDue is when a tenant's job may next be the probe.
func probeDue(h subjects.Health, tenant string) time.Time {
	if tenant != "" && tenant == h.ProbedBy && h.OwnProbe.After(h.NextProbe) {
		return h.OwnProbe
	}
	return h.NextProbe
}

// count adds a fault to the run. If one tenant had all but one or two of them, the outage is that tenant's alone.
func count(h *subjects.Health, fault Fault) {
	h.Faults++
	if len(h.Jobs) < outageJobs && !slices.Contains(h.Jobs, fault.Job) {
		h.Jobs = append(h.Jobs, fault.Job)
	}
	h.Tenant = ""
	if fault.Tenant == "" {
		return
	}
	if h.FaultsOf == nil {
		h.FaultsOf = map[string]int{}
	}
	if len(h.FaultsOf) < outageJobs || h.FaultsOf[fault.Tenant] > 0 {
		h.FaultsOf[fault.Tenant]++
	}
	for tenant, faults := range h.FaultsOf {
		if others := h.Faults - faults; others < outageJobs && others < faults {
			h.Tenant = tenant
		}
	}
}

// hasFailed reports whether an answer would change anything. It does not end a cool-down, since its call began earlier.
func hasFailed(h subjects.Health, now time.Time) bool {
	return h.Faults > 0 || h.Down() || !h.RefusedSince.IsZero() || h.Throttles > 0 && !h.CooldownUntil.After(now)
}

func reset(h *subjects.Health, now time.Time) bool {
	changed := hasFailed(*h, now)
	if h.CooldownUntil.After(now) {
		*h = subjects.Health{CooldownUntil: h.CooldownUntil, Throttles: h.Throttles, ChangedAt: now}
	} else {
		*h = subjects.Health{}
	}
	return changed
}

// coolDown also ends an outage, since a refusal shows that the endpoint is there.
func coolDown(h *subjects.Health, asked time.Duration, retry config.Retry, now time.Time) bool {
	next := subjects.Health{CooldownUntil: now.Add(min(asked, longestCooldown)), Throttles: h.Throttles, ChangedAt: now}
	if h.CooldownUntil.After(now) && !next.CooldownUntil.After(h.CooldownUntil) {
		return false // another call of the same burst has started this cool-down already
	}
	next.Throttles++
	if asked <= 0 {
		next.CooldownUntil = now.Add(retry.Backoff(next.Throttles))
	}
	*h = next
	return true
}

// refuse reports whether the refusals have lasted too long for a throttle. After a quiet time they count from the start.
func refuse(h *subjects.Health, lastChange, now time.Time) (lasted bool) {
	if h.RefusedSince.IsZero() || !h.Down() && now.Sub(lastChange) > longestThrottle {
		h.RefusedSince = now
	}
	return now.Sub(h.RefusedSince) > longestThrottle
}
