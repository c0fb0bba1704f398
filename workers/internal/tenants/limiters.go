// Package tenants keeps each tenant inside its own limits and its hard budget, across all quotas and workers.
//
// A call of such a tenant needs a Pass beside its quota's permit:
//
//	Take (before the pull) -> Fit (to the job, and reserve its cost) -> Start -> Finish
//
// and Return closes it at any step. Nothing here waits for room. A tenant that has none is reported as held back, so
// that its lanes get no turns until it has.
//
// A tenant's state is one key that all workers change by compare-and-set. A worker has one write of it under way at a
// time, which carries all that has happened since the last. Any other tenant has no limiter, no key and no Pass.
package tenants

import (
	"maps"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// limiterMemory is how long an unused limiter is kept, and with it what is known of the size of its tenant's calls.
const limiterMemory = 5 * time.Minute

// Limiters are one worker's limiters, one for each tenant with limits or a hard budget that it has served lately.
type Limiters struct {
	node *cluster.Node
	// changed is called when one of a tenant's lanes is held back, or let go.
	changed func(tenant string)

	mu       sync.RWMutex
	byTenant map[string]*limiter
	made     uint64
}

// New returns Limiters that follow the tenants' plans and states.
func New(node *cluster.Node, changed func(tenant string)) *Limiters {
	ls := &Limiters{node: node, changed: changed, byTenant: map[string]*limiter{}}
	node.Jobs.Plans.OnChange(func(tenant string) {
		if l := ls.find(tenant); l != nil {
			l.review()
		}
	})
	return ls
}

func (ls *Limiters) find(tenant string) *limiter {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return ls.byTenant[tenant]
}

func (ls *Limiters) all() []*limiter {
	ls.mu.RLock()
	defer ls.mu.RUnlock()
	return slices.Collect(maps.Values(ls.byTenant))
}

// use returns a tenant's limiter, or nil if it needs none.
func (ls *Limiters) use(tenant string) *limiter {
	if !jobs.Metered(ls.node.Jobs.Plans.Of(tenant)) {
		return nil
	}
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.byTenant[tenant]
	if l == nil {
		ls.made++
		l = newLimiter(ls, tenant, ls.node.ID[len(ls.node.ID)-12:]+"-"+strconv.FormatUint(ls.made, 36))
		ls.byTenant[tenant] = l
	}
	l.usedAt = time.Now()
	return l
}

// HoldsBack reports whether a lane's jobs must wait for their tenant's own limits, or for its open reservations.
func (ls *Limiters) HoldsBack(lane subjects.Lane) bool {
	l := ls.find(lane.Tenant)
	if l == nil {
		return false
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	_, keptOut := l.keptOut[lane]
	return l.full || keptOut
}

// Reconfigure applies the plans in force.
func (ls *Limiters) Reconfigure() {
	for _, l := range ls.all() {
		l.review()
	}
}

// RetireIdle forgets the limiters that have had nothing to do for long.
func (ls *Limiters) RetireIdle() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	maps.DeleteFunc(ls.byTenant, func(_ string, l *limiter) bool { return time.Since(l.usedAt) > limiterMemory && l.idle() })
}

// Flush returns once what the worker's calls have used is written, or that has failed.
func (ls *Limiters) Flush() {
	var writes sync.WaitGroup
	for _, l := range ls.all() {
		writes.Go(func() { l.ask(&request{}) })
	}
	writes.Wait()
}
