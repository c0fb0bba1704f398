package call

import (
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/health"
)

// A result acts only within its scope: on the request, on its endpoint, or on the whole account.

// shortestOwnWait keeps a job that may never fit from being tried again and again without a pause.
const shortestOwnWait = 2 * time.Second

// responded records that the account and the endpoint dealt with the call.
func (c *Call) responded() {
	c.runner.health.Responded(c.job.Destination().Account())
	c.runner.health.Responded(c.job.Destination())
}

// throttled starts a cool-down of the endpoint or of the whole quota, unless the job drew the 429 by its size.
func (c *Call) throttled(result provider.Result, probe *health.Probe) lifecycle.Event {
	tracker, endpoint := c.runner.health, c.job.Destination()
	c.node.Metrics.Throttled.WithLabelValues(endpoint.Provider).Inc()
	if result.Scope == provider.EndpointScope {
		tracker.Responded(endpoint.Account())
		return c.throttledFor(tracker.CoolDown(endpoint, result.RetryAfter))
	}
	if !result.Ambiguous && c.limiter.IsOwnFault(c.job, result.RetryAfter) {
		c.responded()
		return lifecycle.Throttled{For: min(max(result.RetryAfter, shortestOwnWait), 24*time.Hour), Alone: true, OtherMembers: c.otherMembers()}
	}
	wait := c.limiter.Throttle(result.RetryAfter, c.startedAt)
	if result.Ambiguous { // the run of such refusals must not be forgotten
		tracker.Responded(endpoint.Account())
		probe.Release()
	} else {
		c.responded()
	}
	return c.throttledFor(wait)
}

// throttledFor shortens the wait to that of the first member of the job's pool that is free again.
func (c *Call) throttledFor(wait time.Duration) lifecycle.Event {
	if rest := c.otherMembers(); rest.Up {
		wait = min(wait, rest.ClosedFor)
	}
	return lifecycle.Throttled{For: wait}
}

func (c *Call) otherMembers() lifecycle.OtherMembers {
	if c.job.Member == nil {
		return lifecycle.OtherMembers{}
	}
	return c.Dispatcher.OtherMembers(c.job)
}

// failed records a fault where it belongs.
func (c *Call) failed(result provider.Result, probe *health.Probe) lifecycle.Event {
	tracker, endpoint := c.runner.health, c.job.Destination()
	// A model that only a pattern matched, and that the provider does not know, is most likely the caller's mistake.
	mistyped := result.Code == provider.CodeNoModel && !c.cfg.Names(endpoint.Provider, endpoint.Model)
	down := false
	if result.Scope == provider.RequestScope || mistyped {
		c.responded()
	} else {
		down = c.runner.recordFault(endpoint, result, health.Fault{Job: c.job.ID, Tenant: c.job.Tenant, Route: c.job.Endpoint}, probe.Tests)
	}
	if result.Scope == provider.AccountScope && probe.Tests(endpoint) {
		probe.Release() // the call never reached the endpoint
	}
	switch rest := c.otherMembers(); {
	case result.Kind == provider.Cut:
		return lifecycle.StreamBroke{}
	case mistyped && !c.job.HasNext() && rest.Branch == "":
		return lifecycle.Rejected{}
	default:
		return lifecycle.Failed{
			RetryAfter: result.RetryAfter, Jitter: rand.Float64(), Down: down, OtherProbeBy: tracker.OtherProbeBy(c.job), OtherMembers: rest,
		}
	}
}

// recordFault completes a fault from its result, and reports whether the account or the endpoint is now down. tests says
// of which the call was the probe.
func (r *Runner) recordFault(endpoint subjects.Endpoint, result provider.Result, fault health.Fault, tests func(subjects.Endpoint) bool) (down bool) {
	tracker, account := r.health, endpoint.Account()
	fault.Message, fault.Model, fault.Fatal = result.Message, endpoint.Model, result.Kind == provider.Barred
	record := func(level subjects.Endpoint, code string) bool {
		fault.Code, fault.Probe = code, tests(level)
		return tracker.Failed(level, fault)
	}
	if result.Scope == provider.AccountScope {
		return record(account, result.Code)
	}
	// A server's error shows that the account can be reached, but not that its key or its credit is good again.
	if reason := tracker.Of(account).Reason; reason == provider.CodeAuth || reason == provider.CodeNoCredit {
		down = record(account, reason)
	} else {
		tracker.Responded(account)
	}
	return record(endpoint, result.Code) || down
}
