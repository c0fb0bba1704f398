package dispatch

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

const (
	// horizon is how far ahead a permit is reserved. One further off would miss a change of the limits.
	horizon = time.Second
	// maxPull bounds how many messages one pull takes, when the quota has room for them all.
	maxPull = 64
	// maxPullTokens bounds their prompts, to about 1 MB. They arrive before they have claimed any memory, and other
	// messages wait behind them.
	maxPullTokens = 250_000
	// idle is how long a dispatcher with no work sleeps, unless it is woken.
	idle = time.Hour
)

// dispatcher feeds one quota from one worker.
type dispatcher struct {
	group   *Group
	node    *cluster.Node
	backlog *backlog
	quota   string
	account subjects.Endpoint
	limiter *limiter.Limiter
	puller  *subjects.Puller

	ctx    context.Context
	retire context.CancelFunc
	// usedAt is guarded by the group's lock.
	usedAt time.Time
	woken  chan struct{}
	// blocked is set while jobs wait for the quota, so that the quota's changes wake the dispatcher.
	blocked atomic.Bool
	// unused takes the permits of jobs that turned out to need no call.
	unused chan *limiter.Permit
	// roomWaits is used only by the dispatcher's own goroutine.
	roomWaits roomWaits
}

func newDispatcher(g *Group, quota string) *dispatcher {
	d := &dispatcher{
		group: g, node: g.node, backlog: g.backlog, quota: quota, account: subjects.Endpoint{Provider: subjects.ProviderOf(quota)},
		woken: make(chan struct{}, 1), unused: make(chan *limiter.Permit), roomWaits: roomWaits{},
	}
	d.limiter = limiter.New(quota, g.node, g.node.Bus, g.Capacity, d.wakeIfBlocked)
	d.ctx, d.retire = context.WithCancel(g.node.Accepting)
	return d
}

func (d *dispatcher) wake() { async.Notify(d.woken) }

func (d *dispatcher) wakeIfBlocked() {
	if d.blocked.Load() {
		d.wake()
	}
}

func (d *dispatcher) run() {
	for d.puller == nil {
		var err error
		d.puller, err = d.node.Bus.NewPuller()
		d.node.Warn("start a dispatcher", err)
		if err != nil && !async.Sleep(d.ctx, cluster.RetryPause) {
			return
		}
	}
	defer d.puller.Close()
	for d.ctx.Err() == nil {
		d.blocked.Store(true)
		permit, wait := d.nextPermit()
		if permit != nil {
			d.sleep(permit.StartsIn(), nil)
			d.serve(permit)
			continue
		}
		d.blocked.Store(wait != idle)
		d.sleep(wait, d.woken)
	}
}

// sleep serves the permits that calls pass on meanwhile, since the next job can start on one at once.
func (d *dispatcher) sleep(length time.Duration, woken <-chan struct{}) {
	if length <= 0 {
		return
	}
	timer := time.NewTimer(length)
	defer timer.Stop()
	for {
		select {
		case permit := <-d.unused:
			d.serve(permit)
		case <-timer.C:
			return
		case <-woken:
			return
		case <-d.ctx.Done():
			return
		}
	}
}

// nextPermit takes a permit for a job of mean cost, if a job is waiting. Otherwise it says how long to sleep.
func (d *dispatcher) nextPermit() (*limiter.Permit, time.Duration) {
	cost := d.limiter.MeanCost()
	next, wait := d.nextTurn(cost, nil)
	if wait > 0 {
		return nil, wait
	}
	if next.contested {
		return nil, d.contend(next, cost)
	}
	return d.acquire(limiter.Request{Cost: cost, For: next.user, Within: horizon})
}

// nextTurn picks a lane among the priorities whose max_share has room for that cost, and the tenants who may have
// one of max_calls. If there is none, it says how long to wait. permit is the one that the lane would get, or nil.
func (d *dispatcher) nextTurn(cost quota.Cost, permit *limiter.Permit) (turn, time.Duration) {
	soonest := idle
	shareHasRoom := func(priority config.Priority) bool {
		wait := d.limiter.ShareWait(priority, cost)
		if wait > 0 {
			soonest = min(soonest, wait)
		}
		return wait <= 0
	}
	workerHasRoom := func(user limiter.User) bool {
		if d.roomWaits.blocks(user) {
			soonest = min(soonest, roomCheck)
			return false
		}
		allowed := d.group.Capacity.Allows(user, permit)
		if !allowed {
			soonest = min(soonest, limiter.SlotPatience)
		}
		return allowed
	}
	next, found := d.backlog.next(d.quota, shareHasRoom, workerHasRoom)
	if !found {
		return next, min(soonest, next.wait)
	}
	return next, 0
}

// acquire takes a permit, for a pull or for an offer. Otherwise it says how long it is pointless to ask again.
func (d *dispatcher) acquire(want limiter.Request) (*limiter.Permit, time.Duration) {
	if d.group.router.Current().Client(d.account.Provider) == nil {
		if !d.group.router.ProviderGone(d.account.Provider) {
			return nil, limiter.SlotPatience // its jobs are left to the workers that have it
		}
		want.NoCall = true
	} else if wait := d.group.health.ClosedFor(d.account, ""); wait > 0 {
		return nil, wait
	}
	permit, wait, err := d.limiter.Acquire(d.ctx, want)
	if err != nil {
		d.node.Warn("take a permit", err)
		return nil, cluster.RetryPause
	}
	return permit, wait
}

// serve spends a permit on the job whose turn it is, or returns it.
func (d *dispatcher) serve(permit *limiter.Permit) {
	for d.ctx.Err() == nil && !d.hasClosed(permit) {
		next, wait := d.nextTurn(permit.Cost(), permit)
		if wait > 0 {
			break
		}
		done := d.spend(permit, next)
		if done {
			return
		}
	}
	permit.Return()
}

// spend starts jobs of the lane whose turn it is. It returns false if the permit is left for another lane.
func (d *dispatcher) spend(permit *limiter.Permit, next turn) (done bool) {
	permit.GiveTo(next.user)
	assigned, err := permit.Assign(d.ctx, next.user.Priority)
	if err != nil {
		d.node.Warn("take a share", err)
		permit.Return()
		return true
	}
	if !assigned {
		return false // another worker has filled the share, which the next turn will see
	}
	pass, hasRoom := d.takePass(permit, next.lane)
	if !hasRoom {
		permit.Unassign()
		return false
	}
	permits := []*limiter.Permit{permit}
	if pass == nil { // a pass is for one job
		permits = d.morePermits(permit, next)
	}
	for _, delivery := range d.pull(next, len(permits)) {
		last := len(permits) - 1
		used := d.launch(&call.Message{Delivery: delivery, Lane: next.lane}, permits[last], pass)
		if used {
			permits = permits[:last]
		}
	}
	if len(permits) == 0 {
		return true
	}
	pass.Return()
	for _, spare := range permits[1:] {
		spare.Return()
	}
	if !permit.Reusable() {
		permit.Return()
		return true
	}
	permit.Unassign()
	return false
}

// hasClosed reports whether a cool-down or an outage has begun since the permit was granted.
func (d *dispatcher) hasClosed(permit *limiter.Permit) bool {
	return permit.AllowsCall() && (d.limiter.CoolingFor() > 0 || d.group.health.ClosedFor(d.account, "") > 0)
}

// morePermits adds permits that need no write, so that one pull can take several jobs. It does so only if that
// keeps no other lane waiting.
func (d *dispatcher) morePermits(first *limiter.Permit, next turn) []*limiter.Permit {
	permits := []*limiter.Permit{first}
	// Until a job has been seen, a permit costs no tokens, and there would seem to be room for any number.
	unmeasured := first.Cost()[quota.Tokens] == 0
	_, waitsForRoom := d.roomWaits.of(next.user)
	oneAtATime := unmeasured || waitsForRoom || limiter.Capped(next.user.Priority) || next.contested || d.isDown(next.lane.Endpoint(), next.lane.Tenant)
	if next.ready == 1 || oneAtATime || next.ready < next.all && !d.limiter.HasRoom(next.all) {
		return permits
	}
	fitting := int(maxPullTokens / max(1, first.Cost()[quota.Input]))
	for len(permits) < min(next.ready, maxPull, fitting) {
		more, _ := d.acquire(limiter.Request{Cost: d.limiter.MeanCost(), For: next.user, NoWrite: true})
		if more == nil {
			break
		}
		permits = append(permits, more)
	}
	return permits
}
