package tenants

import (
	"maps"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// lookAgainAfter is the longest that a lane sleeps for a slot or for reservations. Nothing announces that their holder
// has died, or that the job at the lane's head was cancelled.
const lookAgainAfter = 400 * time.Millisecond

// gate is one worker's access to one tenant's state.
type gate struct {
	gates  *Gates
	node   *cluster.Node
	tenant string
	// holder is this gate's name in the state.
	holder string
	// usedAt is guarded by the lock of Gates.
	usedAt time.Time

	mu    sync.Mutex
	state subjects.TenantUse
	// heard is the revision that the process's watch last had.
	heard     uint64
	estimator quota.Estimator
	// passes counts those that are open, and slots those of them that count against the tenant's concurrency.
	passes, slots int
	// owed is what calls have used of the rates beyond what was written. It can be negative.
	owed quota.Cost
	// holding is this gate's part of the budget, and written the Charged that its last write stored.
	holding subjects.Holding
	written subjects.Outlay

	pending        []*request
	dirty, writing bool
	// renewAt is when the slots and reservations need a new lease. No write is made before retryAt.
	renewAt, retryAt time.Time

	// full is set while the tenant has no room for a call. keptOut has the lanes whose first job waits for reservations.
	full    bool
	keptOut map[subjects.Lane]waiter
	timer   *time.Timer
}

// waiter is a job that only open reservations keep out.
type waiter struct {
	estimate subjects.Outlay
	until    time.Time
}

func newGate(gs *Gates, tenant, holder string) *gate {
	g := &gate{gates: gs, node: gs.node, tenant: tenant, holder: holder, keptOut: map[subjects.Lane]waiter{}}
	g.estimator.Counting.Configured = config.CountActual
	g.timer = time.AfterFunc(time.Hour, g.review)
	g.timer.Stop()
	return g
}

func (g *gate) idle() bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.passes+len(g.keptOut) == 0 && !g.full && !g.dirty && !g.writing
}

// review follows any change: it starts a write if one is due, and holds the tenant's lanes back or lets them go.
func (g *gate) review() {
	g.mu.Lock()
	changed := g.reviewLocked()
	g.mu.Unlock()
	if changed {
		g.gates.changed(g.tenant)
	}
}

func (g *gate) reviewLocked() (changed bool) {
	d, now := g.newDraft(), time.Now()
	next := time.Hour
	soon := func(wait time.Duration) { next = min(next, max(wait, time.Millisecond)) }

	wait, _ := d.roomIn()
	wait = max(wait, g.retryAt.Sub(now))
	changed, g.full = g.full != (wait > 0), wait > 0
	if g.full {
		soon(wait)
	}
	maps.DeleteFunc(g.keptOut, func(_ subjects.Lane, w waiter) bool {
		over := !now.Before(w.until) || d.judge(w.estimate) != budget.Verdict{}
		if !over {
			soon(w.until.Sub(now))
		}
		changed = changed || over
		return over
	})

	if g.slots > 0 || g.holding.Open != (subjects.Outlay{}) {
		if now.Before(g.renewAt) {
			soon(g.renewAt.Sub(now))
		} else if !g.writing {
			g.dirty = true
		}
	}
	if g.dirty && now.Before(g.retryAt) {
		soon(g.retryAt.Sub(now))
	} else if g.dirty {
		g.startWriting()
	}
	if next < time.Hour && g.node.Running.Err() == nil {
		g.timer.Reset(next)
	}
	return changed
}
