// Package limiter hands out permits. A permit lets one call start: it is that call's part of a quota's
// rates, one of the quota's slots, and one of the worker's max_calls.
//
// Every permit goes the same way, whether its job was pulled or offered:
//
//	Acquire -> Assign (a priority) -> Resize (to the job) -> Begin -> Await -> Refund (if unanswered) -> Finish
//
// and at any step before Finish, Return gives back all that it holds.
//
// A quota's state is one key that all workers change by compare-and-set. Most permits need no write: a quota
// without limits has nothing to share, and from one with room to spare a worker prepays a few permits at once.
package limiter

import (
	"context"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// prepaidLife is how long a worker keeps prepaid permits and spare slots, and how late it may write a correction.
const prepaidLife = 50 * time.Millisecond

// Store holds the quotas' states.
type Store interface {
	Quota(ctx context.Context, name string) (subjects.Quota, error)
	SwapQuota(ctx context.Context, name string, state *subjects.Quota, lifetime time.Duration) error
}

// Limiter is one worker's access to one quota.
type Limiter struct {
	name     string
	node     *cluster.Node
	store    Store
	capacity *Capacity
	// freed is called when a permit has been closed.
	freed func()
	// writing lets one change at a time go to the store. It is locked before mu.
	writing sync.Mutex

	mu         sync.Mutex
	configured config.Limits
	// temporary is set for a quota that only a model pattern names. Its state expires when it is idle.
	temporary bool
	state     subjects.Quota
	loaded    bool
	estimator quota.Estimator
	// open counts the slots in use, and held those that the state grants this worker. The difference is spare.
	open, held int
	// started is the part of open whose calls are at the provider.
	started    int
	openShares map[string]int
	prepaid    prepaid
	// owed is what the provider has charged beyond the permits, and is not yet written. It can be negative.
	owed     quota.Cost
	flushAt  time.Time
	flusher  *time.Timer
	demand   recent
	consumed lastMinute
	tenants  lastTenants
	// silentSince is when the first call began that has been open since the last answer.
	silentSince time.Time
}

// prepaid is allowance that was charged to the quota at start, and is not handed out yet.
type prepaid struct {
	left  quota.Cost
	start time.Time
}

// New returns the Limiter of a quota. It calls freed whenever one of its permits is closed.
func New(name string, node *cluster.Node, store Store, capacity *Capacity, freed func()) *Limiter {
	l := &Limiter{name: name, node: node, store: store, capacity: capacity, freed: freed, openShares: map[string]int{}}
	l.flusher = time.AfterFunc(time.Hour, l.Flush)
	l.flusher.Stop()
	l.Reconfigure()
	return l
}

// Name is the name of the quota.
func (l *Limiter) Name() string { return l.name }

// Reconfigure applies the configuration in force.
func (l *Limiter) Reconfigure() {
	l.mu.Lock()
	defer l.mu.Unlock()
	cfg := l.node.Config()
	provider, configured, _ := cfg.QuotaLimits(l.name)
	l.configured, l.temporary = configured, !slices.Contains(cfg.FixedQuotas(), l.name)
	if counting := cfg.Providers[provider].TokenCounting; counting != l.estimator.Counting.Configured {
		l.estimator.Counting = quota.Counting{Configured: counting}
	}
	if l.open > 0 {
		l.flushIn(time.Millisecond) // under a new limit on concurrency, the open calls need slots
	}
}

func (l *Limiter) sources(state *subjects.Quota) limits.Sources {
	controls := l.node.Controls.Current()
	return limits.Sources{Override: controls.Overrides[l.name], Configured: l.configured, State: state, ResetAt: controls.Resets[l.name]}
}

// view returns the time, and the limits in force by the state as last seen. It first applies a reset to that
// state, and cuts its debt. l.mu must be held.
func (l *Limiter) view() (time.Time, api.Limits) {
	now := l.node.Clock.Now()
	if now.Before(l.state.Clock) {
		now = l.state.Clock
	}
	sources := l.sources(&l.state)
	return now, sources.Relieve(now)
}

// CoolingFor says how much of a cool-down is left.
func (l *Limiter) CoolingFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, _ := l.view()
	return max(0, l.state.CooldownUntil.Sub(now))
}

// ClosedFor says how long the quota will grant nothing, because of a cool-down or a daily limit that is used up.
func (l *Limiter) ClosedFor() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	closed := l.state.CooldownUntil.Sub(now)
	if used, relief := limits.Daily(&l.state.Meter, now); inForce.RPD > 0 && used >= inForce.RPD {
		closed = max(closed, relief.Sub(now))
	}
	return max(closed, 0)
}

// Use returns this worker's open calls, and what its calls of the last minute have used.
func (l *Limiter) Use() subjects.QuotaUse {
	l.mu.Lock()
	defer l.mu.Unlock()
	use := l.consumed.sum(time.Now(), len(l.consumed))
	use.Running, use.Unstarted, use.CountsActual = l.open, l.open-l.started, l.estimator.Counting.Learned()
	return use
}
