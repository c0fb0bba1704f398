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
// time, which carries all that has happened since the last. Any other tenant has no gate, no key and no Pass.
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

// gateMemory is how long an unused gate is kept, and with it what is known of the size of its tenant's calls.
const gateMemory = 5 * time.Minute

// Gates are one worker's gates, one for each tenant with limits or a hard budget that it has served lately.
type Gates struct {
	node *cluster.Node
	// changed is called when one of a tenant's lanes is held back, or let go.
	changed func(tenant string)

	mu       sync.RWMutex
	byTenant map[string]*gate
	made     uint64
}

// New returns Gates that follow the tenants' plans and states.
func New(node *cluster.Node, changed func(tenant string)) *Gates {
	gs := &Gates{node: node, changed: changed, byTenant: map[string]*gate{}}
	node.Jobs.Plans.OnChange(func(tenant string) {
		if g := gs.find(tenant); g != nil {
			g.review()
		}
	})
	return gs
}

func (gs *Gates) find(tenant string) *gate {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	return gs.byTenant[tenant]
}

func (gs *Gates) all() []*gate {
	gs.mu.RLock()
	defer gs.mu.RUnlock()
	return slices.Collect(maps.Values(gs.byTenant))
}

// use returns a tenant's gate, or nil if it needs none.
func (gs *Gates) use(tenant string) *gate {
	if !jobs.Metered(gs.node.Jobs.Plans.Of(tenant)) {
		return nil
	}
	gs.mu.Lock()
	defer gs.mu.Unlock()
	g := gs.byTenant[tenant]
	if g == nil {
		gs.made++
		g = newGate(gs, tenant, gs.node.ID[len(gs.node.ID)-12:]+"-"+strconv.FormatUint(gs.made, 36))
		gs.byTenant[tenant] = g
	}
	g.usedAt = time.Now()
	return g
}

// HoldsBack reports whether a lane's jobs must wait for their tenant's own limits, or for its open reservations.
func (gs *Gates) HoldsBack(lane subjects.Lane) bool {
	g := gs.find(lane.Tenant)
	if g == nil {
		return false
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	_, keptOut := g.keptOut[lane]
	return g.full || keptOut
}

// Reconfigure applies the plans in force.
func (gs *Gates) Reconfigure() {
	for _, g := range gs.all() {
		g.review()
	}
}

// RetireIdle forgets the gates that have had nothing to do for long.
func (gs *Gates) RetireIdle() {
	gs.mu.Lock()
	defer gs.mu.Unlock()
	maps.DeleteFunc(gs.byTenant, func(_ string, g *gate) bool { return time.Since(g.usedAt) > gateMemory && g.idle() })
}

// Flush returns once what the worker's calls have used is written, or that has failed.
func (gs *Gates) Flush() {
	var writes sync.WaitGroup
	for _, g := range gs.all() {
		writes.Go(func() { g.ask(&request{}) })
	}
	writes.Wait()
}
