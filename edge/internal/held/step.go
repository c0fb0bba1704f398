package held

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// reportWait is how long a worker that is told to stop has to report its call's usage.
const reportWait = time.Second

// transition is a step under way: the state that it changes, and the actions so far.
type transition struct {
	*state
	do  actions
	now time.Time
}

// step moves the state on by an event, and returns what is to be done. It does no I/O, reads no clock, and changes nothing
// that a copy of the state shares.
func (s *state) step(e *event) actions {
	t := transition{state: s, now: e.now}
	if s.continuesStream(e) { // the usual event of a stream, which changes neither the debt nor the deadline
		t.heardAt = t.now
		t.addFrame(e.frame)
		t.do.reply = subjects.Ruling{Verdict: subjects.Proceed, Read: t.attempt.read}
		return t.do
	}
	if e.kind == callerPolled {
		t.do.deliver = t.streamed() || t.ending != nil && t.ending.Response != nil
		t.markRead()
		return t.do
	}
	phaseBefore, debtBefore, memberBefore := s.phase, s.debt(), s.job.Member
	switch {
	case e.kind == frameReceived:
		t.do.reply = t.onFrame(e.frame)
	case e.kind == published:
		t.onPublished(e)
	case t.phase == ended:
	case e.kind == started && t.phase == created:
		t.phase, t.heardAt, t.do.offer = offered, t.now, true
	case e.kind == stopRequested:
		t.refused = t.phase == created
		t.follow(lifecycle.Stopped{Why: e.why})
	case e.kind == timerFired && t.phase != created:
		t.onTimer(e.ownLimit)
	case e.kind == peeked && e.seq == t.seq && t.stopping == nil && !t.streamed():
		t.onPeeked(e.err)
	case e.kind == rerouted && e.leg == t.job.Leg && t.phase == rerouting:
		t.onRerouted(e)
	}
	debt := t.debt()
	debtChanged := debt != debtBefore || t.job.Member != memberBefore
	// A whole answer is booked as it goes out, but a stream only at its end. So a stream also waits to have its member on record.
	t.do.answerWaits = debt == tokens && (debtBefore != tokens || t.job.Stream && t.job.Member != memberBefore)
	t.do.rejournal = phaseBefore != created && debtChanged // the offer writes the first entry
	// A timer that is early is left alone, so that a stream's frames do not each reset it.
	if due := t.deadline(); t.phase != created && t.phase != ended && (t.timerAt.IsZero() || due.Before(t.timerAt)) {
		t.timerAt, t.do.setTimer = due, true
	}
	return t.do
}

// follow asks the lifecycle about an event, and carries out an End or a Move. A Wait can only put off max_wait.
func (t *transition) follow(e lifecycle.Event) {
	next := lifecycle.Next(&t.job, e, t.cfg.Retry, t.now.UTC())
	_, workerLost := e.(lifecycle.WorkerLost)
	_, waited := e.(lifecycle.WaitedTooLong)
	switch {
	case next.Action == lifecycle.Wait && waited:
		t.waitsUntil = t.now.Add(next.Delay)
	case next.Action == lifecycle.End && workerLost:
		t.end(t.estimatedEnding(next.Why, t.now))
	case next.Action == lifecycle.End:
		t.stop(next.Why)
	case next.Action == lifecycle.Move:
		if t.phase != rerouting { // a removed provider has no metrics
			t.do.fellBackFrom = t.job.Current().Provider
		}
		next.Progress.Steps = lifecycle.WithSkip(&t.job, e, t.now)
		t.waitsUntil = time.Time{}
		if next.Route != nil {
			t.job.Targets = next.Route
		}
		t.requeue(next.Progress, 0)
	}
}

// takeOver takes the job from a worker that has been silent for a lease. It reports whether the job goes on.
func (t *transition) takeOver() bool {
	next := lifecycle.Next(&t.job, lifecycle.TakenOver{Streamed: t.streamed()}, t.cfg.Retry, t.now.UTC())
	t.do.tookOver = true
	if next.Action == lifecycle.End {
		t.end(t.estimatedEnding(next.Why, t.now))
		return false
	}
	t.job.Progress = next.Progress
	return true
}

// stop ends the job. If a worker may be running it, the worker first gets time to report the usage.
func (t *transition) stop(why *api.Refusal) {
	if !t.inCall() {
		t.end(lifecycle.Ending(t.cfg, &t.job, why, false, t.now))
	} else if t.stopping == nil {
		t.stopping, t.stopBy, t.do.abort, t.do.abortLeg = why, t.now.Add(reportWait), true, t.job.Leg
	}
}

// end is the only way in which a call ends, and the only place that has it booked.
func (t *transition) end(ending subjects.Ending) {
	ending.Steps = cmp.Or(ending.Steps, t.job.Steps) // a worker of the first release reports none
	if endsWithNoCall := ending.Attempts == t.job.Attempts; endsWithNoCall && t.lostCall() {
		t.job.Member = t.lostOn // another member may have had the job since, without a call
		lost := t.estimatedEnding(lifecycle.ErrCancelled, t.now)
		ending.Attempts, ending.Usage = lost.Attempts, lost.Usage
		ending.Steps = t.job.Steps.Refunded(lost.Provider, lost.Model, lost.Usage)
		if t.lostOn != nil {
			ending.Provider, ending.Model = lost.Provider, lost.Model
		}
	}
	t.phase, t.ending, t.job.Body = ended, &ending, nil
	t.do.end, t.do.book, t.do.wakeCaller = true, !t.refused, true
}

// enter changes the phase, and drops the last call's member and what has come of its answer.
func (t *transition) enter(next phase) {
	t.phase, t.heardAt, t.attempt, t.job.Member, t.do.discard = next, t.now, attempt{}, nil, true
}

// requeue queues the job under a new Leg, which makes its old message and any call of it stale.
func (t *transition) requeue(next subjects.Progress, delay time.Duration) {
	next.Leg, t.do.dequeue = t.job.Leg+1, t.seq
	t.job.Progress, t.seq, t.notBefore = next, 0, t.now.Add(delay)
	t.enter(delayed)
	if delay <= 0 {
		t.phase, t.do.publish = queued, true
	}
}

// restart gives up on a call of which the caller has read nothing, and queues the job again.
func (t *transition) restart() {
	t.noteLostCall()
	t.chargeLostCall()
	t.accepted, t.do.abort, t.do.abortLeg = true, true, t.job.Leg
	t.requeue(t.job.Progress, 0)
}

func (t *transition) onPublished(e *event) {
	sameLeg := e.leg == t.job.Leg
	switch {
	case e.err == nil && sameLeg && t.phase != ended:
		t.seq, t.accepted = e.seq, true
	case e.err == nil && (!sameLeg || !t.attempt.finished): // a worker that finished removes the message itself
		t.do.dequeue = e.seq
	case e.err != nil && sameLeg && t.phase == queued:
		t.refused = !t.accepted
		t.follow(lifecycle.Stopped{Why: jobs.Explain(e.err)})
	}
}

// deadline is when the call must act if no event comes first.
func (s *state) deadline() time.Time {
	due := s.heardAt.Add(s.cfg.Jobs.Lease)
	switch {
	case s.stopping != nil:
		return s.stopBy
	case s.phase == delayed:
		due = s.notBefore
	case due.Before(s.nextPeek):
		due = s.nextPeek
	}
	limit, _ := lifecycle.Deadline(&s.job, s.waiting())
	if limit.Before(s.waitsUntil) {
		limit = slices.MinFunc([]time.Time{s.waitsUntil, s.job.ExpiresAt}, time.Time.Compare)
	}
	if limit.Before(due) {
		return limit
	}
	return due
}

func (t *transition) onTimer(ownLimit bool) {
	t.timerAt = time.Time{}
	overdue := lifecycle.Overdue(&t.job, t.waiting() && !t.now.Before(t.waitsUntil), t.now)
	if _, waited := overdue.(lifecycle.WaitedTooLong); waited {
		overdue = lifecycle.WaitedTooLong{ForOwnLimit: ownLimit}
	}
	switch {
	case t.now.Before(t.deadline()):
	case t.stopping != nil:
		t.end(t.estimatedEnding(t.stopping, t.now))
	case overdue != nil:
		t.follow(overdue)
	case t.phase == delayed:
		t.phase, t.heardAt, t.do.publish = queued, t.now, true
	default:
		t.onSilence()
	}
}

// onSilence acts when nothing has been heard of the job for a lease.
func (t *transition) onSilence() {
	if t.inCall() && t.seq == 0 { // there is no message that NATS would deliver again
		goesOn := t.takeOver()
		if goesOn {
			t.restart()
		}
		return
	}
	if t.inCall() {
		t.follow(lifecycle.WorkerLost{Streamed: t.streamed()})
	}
	if t.phase != ended {
		t.nextPeek, t.do.peek = t.now.Add(t.cfg.Jobs.Lease/3), t.seq != 0
	}
}

// onPeeked ends a job whose queue message is gone, as it is after a worker took this edge for dead. The job
// is not queued again: a keeper may have booked it by now, and the ledger would miss the new call.
func (t *transition) onPeeked(err error) {
	t.failedPeeks++
	switch {
	case err == nil && t.phase == queued:
		t.failedPeeks, t.heardAt = 0, t.now
	case err == nil:
		t.failedPeeks = 0
	case errors.Is(err, subjects.ErrNotFound):
		t.follow(lifecycle.Stopped{Why: jobs.Explain(subjects.ErrUnavailable)})
	case t.failedPeeks > 1:
		t.follow(lifecycle.Stopped{Why: jobs.Explain(err)})
	}
}

// onRerouted leaves out every target that was reported as removed. This edge's configuration may still
// have them, and the job would go back and forth between two.
func (t *transition) onRerouted(e *event) {
	if e.err != nil {
		t.follow(lifecycle.Stopped{Why: jobs.Explain(e.err)})
		return
	}
	t.removed = append(slices.Clip(t.removed), t.job.Current())
	route := slices.DeleteFunc(slices.Clone(e.route), func(target subjects.Target) bool {
		return slices.ContainsFunc(t.removed, func(removed subjects.Target) bool { return sameEndpoint(removed, target) })
	})
	t.follow(lifecycle.TargetGone{Why: e.why, Route: route})
}
