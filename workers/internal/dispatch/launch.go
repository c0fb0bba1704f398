package dispatch

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/tenants"
)

// launch starts the call of a message that was pulled, and reports whether that took the permit and the pass.
func (d *dispatcher) launch(message *call.Message, permit *limiter.Permit, pass *tenants.Pass) bool {
	var room *memory.Claim
	defer d.group.calls.Recover(func() {
		room.Release()
		d.group.calls.Fail(message, d)
	})
	if d.node.Paused(message.Lane) { // the pause began during the pull
		d.HandBack(message, 0)
		return false
	}
	job, err := message.Job()
	if errors.Is(err, subjects.ErrMalformed) {
		d.node.Log.Error("removing a queue message that is not a job", "sequence", message.Seq)
		d.Remove(message)
		return false
	}
	if err != nil {
		d.handBackAfterError(message, err)
		return false
	}
	if job.Listed().IsPool() && permit.AllowsCall() {
		bound := d.bind(message, job)
		if !bound {
			return false
		}
	}

	cost, weight := d.limiter.Estimate(job)
	obstacle := d.group.health.Obstacle(job.Destination(), job.Tenant)
	if obstacle != nil && permit.AllowsCall() {
		d.chargeDiverted(message, weight)
		d.divert(message, job, obstacle)
		return false
	}
	if rest := d.limiter.RestLeft(job, cost); rest > 0 && permit.AllowsCall() {
		d.postponeFor(message, min(rest, longestRestDelay))
		return false
	}
	fits := d.fitBudget(message, job, pass, weight)
	if !fits {
		return false
	}
	var found bool
	room, found = d.group.calls.Reserve(job)
	if !found {
		d.chargeDiverted(message, weight)
		d.waitForRoom(message, job)
		return false
	}

	message.Weight = weight
	err = permit.Resize(d.ctx, cost)
	if errors.Is(err, limiter.ErrInDebt) {
		room.Release()
		d.HandBack(message, 0)
		return false
	}
	lane := message.Lane // the permit must not keep the message's body in memory
	d.backlog.charge(d.quota, lane, weight)
	permit.OnRefund(func(weight float64) { d.backlog.refundPriority(d.quota, lane, weight) })
	if err != nil {
		room.Release()
		d.handBackAfterError(message, err)
		return false
	}
	probe, admitted := d.admit(job, permit)
	if !admitted {
		room.Release()
		d.HandBack(message, 0)
		return false
	}
	c := d.group.calls.Open(job, message, room, d)
	c.Pass = pass
	async.Go(func() { c.Run(permit, probe) })
	return true
}

// handBackAfterError leaves a job of a newer format alone for a lease, so that a newer worker can take it.
func (d *dispatcher) handBackAfterError(message *call.Message, err error) {
	d.node.Warn("start a job", err)
	delay := time.Duration(0)
	if errors.Is(err, subjects.ErrNewerFormat) {
		delay = d.node.Lease()
	}
	d.HandBack(message, delay)
}

// admit reports whether the provider's health lets a call start, and returns the probe if the call is to be that.
func (d *dispatcher) admit(job *subjects.Job, permit *limiter.Permit) (*health.Probe, bool) {
	if !permit.AllowsCall() {
		return nil, true
	}
	return d.group.health.Admit(job)
}
