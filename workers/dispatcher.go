package workers

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

const (
	// horizon is how far ahead a permit is reserved. Further off, a change of limits would come too late for it.
	horizon = time.Second
	// maxPull bounds how many messages one pull takes, when the quota has room for them all.
	maxPull = 64
	// idle is the blockage of a dispatcher that has nothing to do.
	idle = blockage(time.Hour)
)

// dispatcher feeds one quota from one worker. It takes a permit first, then picks a lane, then pulls,
// so jobs wait in the stream and whoever gets the next permit serves the best job of that moment.
type dispatcher struct {
	w               *Worker
	quota, provider string
	gate            *gate
	lanes           *lanes
	puller          *subjects.Puller

	ctx    context.Context
	retire context.CancelFunc
	// usedAt is guarded by the worker's lock.
	usedAt time.Time
	woken  chan struct{}
	// blocked is set while jobs wait for the quota, so that its changes wake the dispatcher.
	blocked atomic.Bool
	// unused takes the permits of jobs that turned out to need no call.
	unused chan *permit
}

func newDispatcher(w *Worker, quota string) *dispatcher {
	d := &dispatcher{
		w: w, quota: quota, provider: subjects.ProviderOf(quota), gate: newGate(w, quota), lanes: newLanes(w),
		woken: make(chan struct{}, 1), unused: make(chan *permit),
	}
	d.ctx, d.retire = context.WithCancel(w.working)
	return d
}

func (d *dispatcher) wakeIfBlocked() {
	if d.blocked.Load() {
		async.Notify(d.woken)
	}
}

func (d *dispatcher) run() {
	for d.puller == nil {
		var err error
		d.puller, err = d.w.Bus.NewPuller()
		if d.w.warn("start a dispatcher", err); err != nil && !async.Sleep(d.ctx, busyTick) {
			return
		}
	}
	defer d.puller.Close()
	for d.ctx.Err() == nil {
		d.blocked.Store(true)
		d.lanes.retry(time.Now().Add(-busyTick))
		p, blocked := d.nextPermit()
		if p != nil {
			d.sleep(p.start.Sub(d.w.clock.now()), nil)
			d.serve(p)
			continue
		}
		d.blocked.Store(blocked != idle)
		d.sleep(time.Duration(blocked), d.woken)
	}
}

// sleep passes on unused permits meanwhile, since the next job can have one at once.
func (d *dispatcher) sleep(length time.Duration, woken <-chan struct{}) {
	if length <= 0 {
		return
	}
	timer := time.NewTimer(length)
	defer timer.Stop()
	for {
		select {
		case p := <-d.unused:
			d.serve(p)
		case <-timer.C:
			return
		case <-woken:
			return
		case <-d.ctx.Done():
			return
		}
	}
}

func (d *dispatcher) nextPermit() (*permit, blockage) {
	blocked := idle
	if _, waits := d.lanes.next(d.allowed(&blocked)); !waits {
		return nil, blocked
	}
	if wait := d.w.untilProbe(d.provider); wait > 0 {
		return nil, blockage(wait)
	}
	if d.leftToOthers() || !d.w.reserve() {
		return nil, blockage(slotPatience)
	}
	if d.w.providers[d.provider] == nil { // its jobs are only taken to be moved or ended
		d.w.warn("lift a cool-down", d.gate.liftCooldown(d.ctx))
	}
	p, blocked, err := d.gate.take(d.ctx, d.gate.meanCost(), horizon, 0)
	if p == nil {
		d.w.busy.Add(-1)
	}
	if err != nil {
		d.w.warn("take a permit", err)
		blocked = blockage(busyTick)
	}
	return p, blocked
}

// allowed passes the priorities whose share has room, and notes when the first of the others will.
func (d *dispatcher) allowed(soonest *blockage) func(rank int) bool {
	return func(rank int) bool {
		blocked := d.gate.shareBlockage(d.w.Settings.Current().Priorities[rank])
		if blocked > 0 {
			*soonest = min(*soonest, blocked)
		}
		return blocked == 0
	}
}

// leftToOthers reports whether the provider is one that only another worker may know, as during a
// change of configuration. If none does, this worker takes its jobs in order to move or end them.
func (d *dispatcher) leftToOthers() bool {
	if d.w.providers[d.provider] != nil {
		return false
	}
	return time.Since(d.w.startedAt) < 2*subjects.HeartbeatInterval ||
		slices.ContainsFunc(d.w.roster.Heartbeats(), func(p subjects.Heartbeat) bool { return slices.Contains(p.Providers, d.provider) })
}

// serve spends a permit on the job whose turn it is, or gives it back.
func (d *dispatcher) serve(p *permit) {
	for d.ctx.Err() == nil && d.gate.coolingFor() == 0 {
		t, waits := d.lanes.next(d.allowed(new(idle)))
		if !waits || !d.w.clearToCall(d.provider, p) {
			break
		}
		if ok, err := d.gate.takeShare(d.ctx, p, d.w.Settings.Current().Priorities[t.rank]); err != nil {
			d.w.warn("take a share", err)
			break
		} else if !ok {
			continue
		}
		permits := d.morePermits(p, t)
		for _, delivery := range d.pull(t, len(permits)) {
			if last := len(permits) - 1; d.launch(t.Lane, delivery, permits[last]) {
				permits = permits[:last]
			}
		}
		if len(permits) == 0 {
			return
		}
		for _, spare := range permits[1:] {
			d.giveBack(spare)
		}
		d.gate.dropShare(p)
	}
	d.giveBack(p)
}

// morePermits adds those that are at hand, where taking several jobs at once puts no one behind.
func (d *dispatcher) morePermits(p *permit, t turn) []*permit {
	permits := []*permit{p}
	// Until a job has been seen, a permit costs no tokens, and there would seem to be room for any number.
	unmeasured := p.cost[quota.Tokens] == 0
	if t.ready == 1 || p.probe || unmeasured || capped(d.w.Settings.Current().Priorities[t.rank]) || t.ready < t.all && !d.gate.hasRoom(t.all) {
		return permits
	}
	for len(permits) < min(t.ready, maxPull) && d.w.reserve() {
		more := d.gate.takeAtHand(d.gate.meanCost(), 0)
		if more == nil {
			d.w.busy.Add(-1)
			break
		}
		permits = append(permits, more)
	}
	return permits
}

// launch starts a delivery's call, and reports whether that took the permit.
func (d *dispatcher) launch(lane subjects.Lane, delivery *subjects.Delivery, p *permit) bool {
	if d.w.controls.Current().Paused(lane) { // since the pull began, which may be before the job was queued
		d.handBack(lane, delivery, 0)
		return false
	}
	job, err := delivery.Job()
	if errors.Is(err, subjects.ErrMalformed) {
		d.w.Log.Error("removing a queue message that is not a job", "sequence", delivery.Seq)
		d.done(lane, delivery)
		return false
	}
	if err == nil {
		cost, weight := d.gate.estimate(job)
		d.lanes.charge(lane, weight)
		err = d.gate.settle(d.ctx, p, cost)
	}
	if err != nil {
		d.w.warn("start a job", err)
		delay := time.Duration(0)
		if errors.Is(err, subjects.ErrNewerFormat) {
			delay = d.w.Settings.Current().Jobs.Lease
		}
		d.handBack(lane, delivery, delay)
		return false
	}
	c := d.newCall(job, delivery, lane)
	c.permit = p
	go c.run()
	return true
}

// done removes a job's message from the queue.
func (d *dispatcher) done(lane subjects.Lane, delivery *subjects.Delivery) {
	d.w.warn("remove a queue message", delivery.Done(d.w.living))
	d.lanes.finished(lane, delivery.Seq, false)
}

// handBack returns a job's message to the head of its lane, after a delay.
func (d *dispatcher) handBack(lane subjects.Lane, delivery *subjects.Delivery, delay time.Duration) {
	delivery.Return(delay)
	d.lanes.finished(lane, delivery.Seq, true)
	ready := func() {
		d.lanes.returned(lane)
		async.Notify(d.woken)
	}
	if delay == 0 {
		ready()
		return
	}
	const serverLag = 5 * time.Millisecond
	time.AfterFunc(delay+serverLag, ready)
}

// passOn offers a permit that was not used to the next job.
func (d *dispatcher) passOn(p *permit) {
	d.gate.dropShare(p)
	if !p.void && !p.start.After(d.w.clock.now()) {
		select {
		case d.unused <- p:
			return
		default:
		}
	}
	d.giveBack(p)
	d.wakeIfBlocked()
}

func (d *dispatcher) giveBack(p *permit) {
	if p.probe {
		d.w.holdProbe(d.provider, 0)
	}
	d.gate.dropShare(p)
	d.gate.giveBack(p)
	d.w.unreserve()
}
