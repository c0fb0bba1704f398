// Package dispatch decides which job runs next, and starts its call.
//
// Jobs wait in queues, and a queue has a lane for each priority and tenant. Each quota has a dispatcher, which
// serves any number of queues. It takes a permit first, then picks a priority, a tenant and that tenant's oldest
// lane, and only then pulls. So jobs stay in the stream, and whichever worker has the next permit serves the
// best job of that moment. A held call that is offered skips the queue if the quota has room for everyone.
package dispatch

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/routing"
	"github.com/sluice-llm/sluice/workers/internal/tenants"
)

// Group is a worker's dispatchers, and what they share.
type Group struct {
	// Capacity is worker.max_calls, which all the quotas draw on.
	Capacity *limiter.Capacity
	// TenantLimiters keep tenants inside their own limits and hard budgets.
	TenantLimiters *tenants.Limiters

	node    *cluster.Node
	router  *routing.Router
	health  *health.Tracker
	calls   *call.Runner
	backlog *backlog
	// inUse is set if the last count found a message.
	inUse atomic.Bool
	// recount asks for a count of the queue soon.
	recount chan struct{}
	running sync.WaitGroup

	mu          sync.Mutex
	dispatchers map[string]*dispatcher
}

// NewGroup returns a Group with no dispatchers. Each is started when its quota first has work.
func NewGroup(node *cluster.Node, router *routing.Router, health *health.Tracker, calls *call.Runner) *Group {
	g := &Group{
		node: node, router: router, health: health, calls: calls,
		recount: make(chan struct{}, 1), dispatchers: map[string]*dispatcher{},
	}
	g.backlog = newBacklog(node.Config(), g.access)
	g.TenantLimiters = tenants.New(node, g.tenantChanged)
	g.Capacity = limiter.NewCapacity(node.Settings, func() {
		for _, d := range g.all() {
			d.wakeIfBlocked()
		}
	})
	return g
}

// Prepare counts the queue, which sets the clock and finds the jobs that no offer may overtake.
func (g *Group) Prepare() error {
	g.node.Settings.OnChange(g.node.Running, g.reconfigure)
	g.reconfigure()
	_, err := g.count()
	return err
}

// Start sends heartbeats and counts the queue, until the worker stops accepting work.
func (g *Group) Start() {
	g.node.Bus.OnReconnect(func() { async.Notify(g.recount) })
	g.running.Go(g.upkeep)
}

// Wait returns once the worker has stopped accepting work, its calls have ended and their slots are given back.
func (g *Group) Wait() {
	g.all() // a dispatcher that is being started holds the lock, and none starts after this
	g.running.Wait()
	g.calls.Wait()
	for _, d := range g.all() {
		d.limiter.Flush()
	}
	g.TenantLimiters.Flush()
}

func (g *Group) reconfigure() {
	g.backlog.reconfigure(g.node.Config())
	g.TenantLimiters.Reconfigure()
	for _, d := range g.all() {
		d.limiter.Reconfigure()
		d.wake()
	}
	async.Notify(g.recount) // a queue may now need a dispatcher that does not exist yet
}

// Ring notes that a job was queued.
func (g *Group) Ring(lane subjects.Lane) {
	g.backlog.add(lane)
	async.Notify(g.recount)
}

// Wake has the dispatchers that serve a lane look for work.
func (g *Group) Wake(lane subjects.Lane) {
	quotas := routing.QuotasServing(g.node.Config(), lane.Quota)
	first := rand.N(len(quotas)) // so that an idle pool's members all get work
	for i := range quotas {
		g.dispatcher(quotas[(first+i)%len(quotas)]).wake()
	}
}

// Poll sends a heartbeat. It reads the controls first, so an edge that has changed them learns that they hold.
func (g *Group) Poll() {
	go func() {
		g.node.Warn("read the controls", g.node.Controls.Refresh(g.node.Running))
		g.sendHeartbeat()
	}()
}

// ControlsChanged applies a change of the pauses, the limits set at run time, or a provider's health.
func (g *Group) ControlsChanged() {
	g.backlog.applyClosures()
	for _, d := range g.all() {
		d.wake()
	}
}

// QuotaChanged passes a quota's new state to its limiter.
func (g *Group) QuotaChanged(quota string, revision uint64, read func() (subjects.Quota, error)) {
	g.mu.Lock()
	d := g.dispatchers[quota]
	g.mu.Unlock()
	isNew := d != nil && d.limiter.Observe(revision, read)
	if isNew {
		d.wakeIfBlocked()
	}
}

// dispatcher returns a quota's dispatcher, and starts it if need be.
func (g *Group) dispatcher(quota string) *dispatcher {
	g.mu.Lock()
	defer g.mu.Unlock()
	d := g.dispatchers[quota]
	if d == nil {
		d = newDispatcher(g, quota)
		g.dispatchers[quota] = d
		if g.node.Accepting.Err() == nil {
			g.running.Go(d.run)
		}
	}
	d.usedAt = time.Now()
	return d
}

func (g *Group) all() []*dispatcher {
	g.mu.Lock()
	defer g.mu.Unlock()
	return slices.Collect(maps.Values(g.dispatchers))
}

func (g *Group) retireIdle() {
	g.TenantLimiters.RetireIdle()
	g.mu.Lock()
	defer g.mu.Unlock()
	for quota, d := range g.dispatchers {
		if time.Since(d.usedAt) > jobs.PatternQuotaIdle && d.limiter.Use().Running == 0 {
			d.retire()
			delete(g.dispatchers, quota)
		}
	}
}
