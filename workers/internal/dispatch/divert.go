package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
)

const (
	// A job is postponed for at least shortestDelay, and for delayPerJob more for each other postponed job of its
	// lane. So one lane's jobs come back at most 500 times a second, however many they are.
	shortestDelay = 50 * time.Millisecond
	delayPerJob   = 2 * time.Millisecond
	// longestRestDelay bounds the delay of a job whose tenant rests, since a refund or a reset can end the rest early.
	longestRestDelay = 2 * time.Second
	// divertedPart is the part of a turn that a job costs if it is pulled but makes no call.
	divertedPart = 1.0 / 8
)

// divert takes a job whose endpoint is closed out of the way of the jobs behind it. It does so before the next pull,
// so that the jobs keep their order.
func (d *dispatcher) divert(message *call.Message, job *subjects.Job, obstacle lifecycle.Event) {
	if d.group.closed(message.Lane) { // its lane has closed during the pull, and the keeper looks after it
		d.HandBack(message, 0)
		return
	}
	if job.Held() {
		d.node.ReportBlocked(job, obstacle)
		d.postpone(message)
		return
	}
	queued := subjects.Queued{Job: job, Seq: message.Seq}
	left, err := d.group.router.Follow(d.ctx, queued, obstacle)
	if err == nil && !left && !message.Lane.InPool() && !d.node.BesideRelease() {
		left, err = d.group.router.Park(d.ctx, queued)
	}
	d.node.Warn("move a job whose endpoint is closed", err)
	if left && err == nil {
		d.Remove(message)
	} else {
		d.postpone(message)
	}
}

// chargeDiverted charges a part of a turn for a job that was pulled and makes no call.
func (d *dispatcher) chargeDiverted(message *call.Message, weight float64) {
	d.backlog.charge(d.quota, message.Lane, weight*divertedPart)
}

// postpone hands back a job that cannot start yet, and lets the jobs behind it pass.
func (d *dispatcher) postpone(message *call.Message) { d.postponeFor(message, shortestDelay) }

func (d *dispatcher) postponeFor(message *call.Message, least time.Duration) {
	d.HandBack(message, least+time.Duration(d.backlog.delayed(message.Lane))*delayPerJob)
}
