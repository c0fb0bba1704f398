package call

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/routing"
	"github.com/sluice-llm/sluice/workers/internal/tenants"
)

// claimLife is how long a claim can be trusted. After a longer stall, such as a NATS election, another worker
// may have taken this one for dead and ended the job.
const claimLife = 500 * time.Millisecond

// Message is a job's queue message, and the lane that it was pulled from.
type Message struct {
	*subjects.Delivery
	Lane subjects.Lane
	// Weight is what the job has cost its tenant in the schedule.
	Weight float64
}

// Dispatcher takes back what it gave to a call.
type Dispatcher interface {
	// Remove takes a message out of the queue, and HandBack returns it to the head of its lane after a delay.
	Remove(*Message)
	HandBack(*Message, time.Duration)
	// PassOn takes a permit that the call has not used.
	PassOn(*limiter.Permit)
	// Occupy counts the time for which a call holds its slot. SlotWanted reports whether another tenant needs one.
	Occupy(message *Message, loading time.Duration) (vacate func())
	SlotWanted(tenant string) bool
	// OtherMembers is asked about a job that a member of its pool has failed or refused.
	OtherMembers(*subjects.Job) lifecycle.OtherMembers
}

// owner says whether a job may run, and takes its answer. end, putBack and abandon also remove or hand back
// the queue message.
type owner interface {
	provider.Sink
	// claim makes this call the job's current one.
	claim() (subjects.Ruling, error)
	// confirm returns errUnwanted if the call is no longer the job's current one, and another error if it cannot tell.
	confirm() error
	end(ending subjects.Ending, body []byte)
	// putBack has the job wait, retry or move.
	putBack(next lifecycle.Decision)
	// abandon lets go of a job that is no longer wanted. result is nil if the provider was not called.
	abandon(result *provider.Result)
}

// Call is one worker's attempt at one job.
type Call struct {
	runner *Runner
	node   *cluster.Node
	// Dispatcher may be changed until Run, since an offered job can go to any member of its pool.
	Dispatcher Dispatcher
	// Pass is set before Run, if the job's tenant has limits or a hard budget.
	Pass *tenants.Pass
	// cfg is the configuration that the call began with.
	cfg *routing.Snapshot

	id    string
	job   *subjects.Job
	leg   int
	owner owner
	// message is nil for a job that was offered.
	message *Message
	// keepsQueue is set if the job cannot move to another quota's queue: it was offered, or its edge is too old.
	keepsQueue bool
	// permit is nil once it is closed or passed on.
	permit  *limiter.Permit
	limiter *limiter.Limiter
	// spent is the permit once the provider is being called on it. It stays set, so that it can be closed after a panic.
	spent *limiter.Permit
	// suspectRoom is how much of the worker's room for suspects this call has taken.
	suspectRoom int64
	// probe is set while this call is the one that tests a provider that is down.
	probe atomic.Pointer[health.Probe]
	// request and answer are the room for the call's two bodies.
	request, answer *memory.Claim
	transcript      transcript

	ctx   context.Context
	abort context.CancelCauseFunc
	// claimed and closed tell the lease's timer what is left to renew.
	claimed, closed atomic.Bool
	// early is set while the call waits for its permit to start.
	early   atomic.Bool
	silence silence

	claimedAt, startedAt, endedAt time.Time
	streamed                      bool
	// streamHeader is the reply's header, once a stream has started.
	streamHeader map[string]string
}

func (c *Call) provider() string { return c.job.Current().Provider }

// Close ends a call that will not be run.
func (c *Call) Close() {
	c.closed.Store(true)
	c.abort(nil)
	c.request.Release()
	c.answer.Release()
	c.transcript.room.Release()
	c.freeSuspectRoom()
	c.runner.remove(c)
}

// Run makes the attempt, and closes the call. probe is nil unless the provider is down.
func (c *Call) Run(permit *limiter.Permit, probe *health.Probe) {
	c.permit, c.limiter = permit, permit.Limiter()
	c.probe.Store(probe)
	defer c.closeOnceBooked()
	defer c.keepLease()()
	defer c.giveUpTurn()
	defer c.runner.Recover(c.failAfterPanic)
	permit.Begin(c.job)
	if !c.waitForPermit() {
		c.handBack(0)
		return
	}
	if !c.claim() || !c.stillBelongsHere() {
		return
	}
	began := time.Now()
	body, err := c.node.Bus.LoadBody(c.ctx, c.job.Payload)
	loading := time.Since(began)
	if errors.Is(err, subjects.ErrNotFound) {
		c.follow(lifecycle.Stopped{Why: api.Internal.Refuse("the job's body is no longer stored")}, nil)
		return
	}
	cleared := false
	if err == nil {
		cleared, err = c.awaitStart()
	}
	cleared = cleared && c.ctx.Err() == nil && c.admitted()
	if !cleared {
		if c.ctx.Err() == nil {
			c.node.Warn("prepare a call", err)
		}
		c.interrupted(nil)
		return
	}
	c.spent = c.permit
	c.Pass.Start()
	c.conclude(c.sendInSlot(body, loading))
}

// Redirect moves the job to another branch of its pool's queue without a call, and closes the call.
func (c *Call) Redirect(branch string) {
	defer c.Close()
	defer c.runner.Recover(c.failAfterPanic)
	claimed := c.claim()
	if claimed {
		moved := c.job.Progress
		moved.Leg, moved.Branch = moved.Leg+1, branch
		c.owner.putBack(lifecycle.Decision{Action: lifecycle.Move, Progress: moved})
	}
}

// waitForPermit returns false if the worker begins to stop first. A call that has not started must not hold up a stop.
func (c *Call) waitForPermit() bool {
	wait := c.permit.StartsIn()
	if wait == 0 {
		return true
	}
	c.early.Store(true)
	defer c.early.Store(false)
	ctx, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(c.node.Accepting, cancel)()
	return async.Sleep(ctx, wait)
}

// claim asks the owner whether the job is still to be run, and by this call.
func (c *Call) claim() bool {
	c.claimedAt = time.Now()
	ruling, err := c.owner.claim()
	if err == nil && ruling.Verdict == subjects.Proceed {
		c.job.Progress = ruling.Progress
		c.claimed.Store(true)
		return true
	}
	c.giveUpTurn()
	switch {
	case err != nil:
		c.node.Warn("claim a job", err)
		c.handBack(cluster.RetryPause)
	case ruling.Verdict == subjects.Gone:
		c.removeMessage()
	default:
		c.handBack(ruling.Delay)
	}
	return false
}

// stillBelongsHere deals with a job whose time is up, or whose target or quota the configuration has changed.
func (c *Call) stillBelongsHere() bool {
	target := c.job.Current()
	// max_wait is checked only for a kept job's first delivery. A held job's edge checks it, and a job that is
	// delivered again may have got its turn in time.
	// Nor for a tenant with limits of its own, which it may have waited for. The keeper checks those jobs.
	waiting := !c.job.Held() && !c.message.Again && c.Pass == nil
	switch overdue := lifecycle.Overdue(c.job, waiting, time.Now()); {
	case overdue != nil:
		c.follow(overdue, nil)
	case c.runner.router.Gone(c.job.Listed()):
		c.leaveGoneTarget()
	case c.cfg.Client(target.Provider) == nil: // another worker has it
		c.waitFor(limiter.SlotPatience)
	case !c.keepsQueue && c.cfg.QuotaOf(target) != c.limiter.Name():
		c.giveUpTurn()
		sameTarget := c.job.Progress
		sameTarget.Leg++
		c.owner.putBack(lifecycle.Decision{Action: lifecycle.Move, Progress: sameTarget})
	default:
		return true
	}
	return false
}

func (c *Call) leaveGoneTarget() {
	gone, err := c.runner.router.TargetGone(c.ctx, c.job)
	c.node.Warn("route a job again", err)
	if err == nil && !c.job.Held() {
		c.follow(gone, nil)
		return
	}
	// An edge moves only a job that is waiting. If the report is lost, the next delivery repeats it.
	c.waitFor(limiter.SlotPatience)
	if err == nil {
		c.node.ReportBlocked(c.job, gone)
	}
}

// waitFor returns the job to the head of its lane, and spends no attempt.
func (c *Call) waitFor(delay time.Duration) {
	c.giveUpTurn()
	c.owner.putBack(lifecycle.Decision{Action: lifecycle.Wait, Progress: c.job.Progress, Delay: delay})
}

// awaitStart returns true once the permit and the claim are both fresh. Renewing one can take so long that the
// other goes stale. After three tries the call starts anyway.
func (c *Call) awaitStart() (bool, error) {
	// A job that another worker handed back after a 429 can arrive before the news of the cool-down does.
	if c.message != nil && (c.message.Again || c.job.Held()) {
		if err := c.limiter.Refresh(c.ctx); err != nil {
			return false, err
		}
	}
	for triesLeft := 3; ; triesLeft-- {
		cleared, err := c.permit.Await(c.ctx)
		if !cleared || triesLeft == 0 || time.Since(c.claimedAt) < claimLife {
			return cleared, err
		}
		if err := c.owner.confirm(); err != nil {
			if errors.Is(err, errUnwanted) {
				c.abort(err)
			}
			return false, err
		}
		c.claimedAt = time.Now()
	}
}

// admitted checks the provider's health a last time, since it may have gone down while the call waited.
func (c *Call) admitted() bool {
	if c.probe.Load() != nil {
		return true
	}
	probe, admitted := c.runner.health.Admit(c.job)
	c.probe.Store(probe)
	return admitted
}

// giveUpTurn lets another job have the permit, the pass and the probe, if this call has not used them.
func (c *Call) giveUpTurn() {
	c.probe.Swap(nil).Release()
	c.Pass.Return()
	if c.permit != nil {
		c.Dispatcher.PassOn(c.permit)
		c.permit = nil
	}
}

func (c *Call) removeMessage() {
	if c.message != nil {
		c.Dispatcher.Remove(c.message)
	}
}

func (c *Call) handBack(delay time.Duration) {
	c.closed.Store(true) // renewing the message's lease would undo the delay
	if c.message != nil {
		c.Dispatcher.HandBack(c.message, delay)
	}
}
