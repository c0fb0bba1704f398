package workers

import (
	"context"
	"errors"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// courier is where a job's answer goes, and who has the last word on whether the job may run:
// its edge if it is held, storage if it is kept.
type courier interface {
	provider.Sink
	// check claims the job for this call.
	check() (subjects.Ruling, error)
	// beat returns errUnwanted if the job no longer is this call's, and another error if it cannot tell.
	beat() error
	// end, again and yield each see to the queue message too.
	end(ending subjects.Ending, body []byte)
	again(next subjects.Progress, delay time.Duration)
	// yield lets go of a job that is no longer wanted. The result is nil if no call was made.
	yield(result *provider.Result)
}

// call is one worker's attempt at one job.
type call struct {
	*dispatcher
	id      string
	job     *subjects.Job
	leg     int
	courier courier
	// delivery is nil for a job that was offered.
	delivery *subjects.Delivery
	lane     subjects.Lane
	// permit is nil once it is closed.
	permit *permit

	ctx   context.Context
	abort context.CancelCauseFunc
	lease *time.Timer
	// These are what the lease's renewal reads.
	claimed, probing, closed atomic.Bool

	checkedAt, startedAt time.Time
	streamed             bool
}

var callCount atomic.Uint64

func (d *dispatcher) newCall(job *subjects.Job, delivery *subjects.Delivery, lane subjects.Lane) *call {
	c := &call{dispatcher: d, job: job, leg: job.Leg, delivery: delivery, lane: lane}
	c.id = d.w.id[len(d.w.id)-12:] + strconv.FormatUint(callCount.Add(1), 36)
	c.ctx, c.abort = context.WithCancelCause(d.w.calling)
	if c.courier = (&keptCourier{call: c}); job.Held() {
		c.courier = newHeldCourier(c)
	}
	d.w.calls.add(c)
	return c
}

func (c *call) close() {
	c.closed.Store(true)
	c.abort(nil)
	c.w.calls.remove(c)
}

func (c *call) run() {
	defer c.close()
	defer c.keepLease()()
	defer c.passOnPermit()
	// A permit that is far off is not worth holding up a stop for.
	if wait := c.permit.start.Sub(c.w.clock.now()); wait > 0 && !c.waitForTurn(wait) {
		c.handBack(0)
		return
	}
	if !c.claim() || !c.fitToRun() {
		return
	}
	body, err := c.w.Bus.LoadBody(c.ctx, c.job.Payload)
	if errors.Is(err, subjects.ErrNotFound) {
		c.endFor(api.Internal.Refuse("the job's body is no longer stored"))
		return
	}
	cleared := false
	if err == nil {
		cleared, err = c.awaitStart()
	}
	if cleared = cleared && c.ctx.Err() == nil && c.w.clearToCall(c.provider, c.permit); !cleared {
		if c.ctx.Err() == nil {
			c.w.warn("prepare a call", err)
		}
		c.passOnPermit()
		c.interrupted(nil)
		return
	}
	c.conclude(c.send(body))
}

func (c *call) waitForTurn(wait time.Duration) bool {
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(c.w.working, cancel)()
	return async.Sleep(ctx, wait)
}

// claim asks whether the job is still to be run, and by this call.
func (c *call) claim() bool {
	c.checkedAt = time.Now()
	ruling, err := c.courier.check()
	if err == nil && ruling.Verdict == subjects.Proceed {
		c.job.Progress = ruling.Progress
		c.claimed.Store(true)
		return true
	}
	c.passOnPermit()
	switch {
	case err != nil:
		c.w.warn("check a job", err)
		c.handBack(busyTick)
	case ruling.Verdict == subjects.Gone:
		c.done()
	default:
		c.handBack(ruling.Delay)
	}
	return false
}

// fitToRun deals with a job whose time is up, or whose place the configuration has changed.
func (c *call) fitToRun() bool {
	now, maxWait := time.Now(), c.job.MaxWaitEnds()
	switch {
	case now.After(c.job.ExpiresAt):
		c.endFor(lifecycle.Next(&subjects.Job{}, lifecycle.Expired{}, config.Retry{}, time.Time{}).Why)
	case !c.job.Held() && !maxWait.IsZero() && now.After(maxWait) && !c.delivery.Again: // an edge times its own
		c.moveOrEnd(lifecycle.Next(&subjects.Job{}, lifecycle.WaitedTooLong{}, config.Retry{}, time.Time{}).Why)
	case c.w.providers[c.provider] == nil:
		c.moveOrEnd(api.ProviderRemoved.Refuse("the provider %q is no longer configured", c.provider))
	case !c.job.Held() && c.w.quotaOf(c.job.Current()) != c.quota:
		c.passOnPermit()
		next := c.job.Progress
		next.Leg++
		c.courier.again(next, 0)
	default:
		return true
	}
	return false
}

// quotaOf is the quota that a target has under this worker's configuration.
func (w *Worker) quotaOf(target subjects.Target) string {
	name, fixed := w.Settings.Current().Quota(target.Provider, target.Model)
	if w.providers[target.Provider] == nil || !fixed && target.Quota == jobs.OverflowQuota(target.Provider) {
		return target.Quota
	}
	return name
}

func (c *call) send(body []byte) provider.Result {
	c.startedAt = c.w.clock.now()
	c.probing.Store(c.permit.probe)
	c.w.Metrics.QueueWait.WithLabelValues(c.w.Settings.Current().RunsAt(c.job.Priority).Name).Observe(time.Since(c.job.QueuedAt).Seconds())
	header, endSpan := c.w.Tracer.Call(c.job)
	var named wire.RateLimits
	result := c.w.providers[c.provider].Do(c.ctx, provider.Call{
		Endpoint: wire.Endpoint(c.job.Endpoint), Model: c.job.Current().Model, Body: body, Stream: c.job.Stream,
		Query: c.job.Query, Header: header, InputEstimate: c.job.InputTokens,
		OnHeaders: func(limits wire.RateLimits) {
			named = limits
			c.gate.learn(limits, false)
		},
	}, firstText{c, &named})
	if result.Kind == provider.Answered && !c.streamed {
		c.gate.learn(named, true)
	}
	endSpan(result.Usage, result.Code)
	c.w.Metrics.Calls.WithLabelValues(c.provider, result.Kind.String()).Inc()
	c.w.Metrics.CallDuration.WithLabelValues(c.provider).Observe(c.w.clock.now().Sub(c.startedAt).Seconds())
	return result
}

// firstText is the courier's sink, and notes the start of the stream.
type firstText struct {
	*call
	named *wire.RateLimits
}

func (f firstText) Events(sse []byte) error { return f.courier.Events(sse) }

func (f firstText) Start(header map[string]string) error {
	f.streamed = true
	f.w.Metrics.FirstToken.WithLabelValues(f.provider).Observe(f.w.clock.now().Sub(f.startedAt).Seconds())
	f.gate.learn(*f.named, true)
	// A probe has its answer now. The others should not wait for the end of its stream.
	if f.permit.probe {
		f.w.noteAlive(f.provider)
	}
	return f.courier.Start(header)
}

func (c *call) passOnPermit() {
	if c.permit != nil {
		c.passOn(c.permit)
		c.permit = nil
	}
}

func (c *call) done() {
	if c.delivery != nil {
		c.dispatcher.done(c.lane, c.delivery)
	}
}

func (c *call) handBack(delay time.Duration) {
	c.closed.Store(true) // a renewal would undo the delay
	if c.delivery != nil {
		c.dispatcher.handBack(c.lane, c.delivery, delay)
	}
}
