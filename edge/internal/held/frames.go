package held

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

var gone = subjects.Ruling{Verdict: subjects.Gone}

func later(d time.Duration) subjects.Ruling {
	return subjects.Ruling{Verdict: subjects.Later, Delay: d}
}

// continuesStream reports whether an event is the next Data frame of the running call.
func (s *state) continuesStream(e *event) bool {
	f := e.frame
	return e.kind == frameReceived && f.Kind == subjects.FrameData && s.phase == running && s.stopping == nil &&
		f.N == s.attempt.frames+1 && f.Leg == s.job.Leg && f.Call == s.attempt.call && f.Member == nil
}

// onFrame acts on a worker's frame, and returns the reply.
func (t *transition) onFrame(frame *subjects.Frame) subjects.Ruling {
	switch {
	case frame.Kind == subjects.FramePing:
		return later(0)
	case frame.Leg != t.job.Leg || t.phase == created:
		return gone
	case t.phase == ended: // on "gone" the worker would remove the queue message before the job is booked
		return later(reportWait)
	case frame.Kind == subjects.FrameCheck:
		return t.onCheck(frame)
	case frame.Kind == subjects.FrameDeclined || frame.Kind == subjects.FrameBlocked:
		t.onNotRun(frame)
		return gone
	case t.phase == offered:
		t.phase, t.accepted, t.attempt = running, true, attempt{worker: frame.Worker, call: frame.Call}
	case t.phase != running || frame.Call != t.attempt.call:
		return gone
	}
	t.heardAt, t.job.Member = t.now, cmp.Or(t.job.Member, frame.Member)
	if frame.Kind == subjects.FrameAgain && frame.Progress != nil && !t.streamed() {
		return t.onAgain(frame)
	}
	return t.onAnswer(frame)
}

// onCheck lets a worker that has pulled the job make its call, unless another worker's is still running.
func (t *transition) onCheck(frame *subjects.Frame) subjects.Ruling {
	// A running call is renewed three times a lease, and its message is delivered again after a whole one.
	untilLost := 3*t.cfg.Jobs.Lease/4 - t.now.Sub(t.heardAt)
	switch {
	case t.stopping != nil || t.phase == running && untilLost > 0:
		return later(max(untilLost, reportWait))
	case t.phase == running:
		t.noteLostCall()
		goesOn := t.takeOver()
		// A worker must know a suspect before it claims it, so the job needs a message that has the new count.
		if goesOn && t.job.Takeovers >= lifecycle.SuspectTakeovers {
			t.restart()
			return gone
		} else if goesOn {
			t.chargeLostCall()
		}
	case t.now.Before(t.notBefore):
		return later(t.notBefore.Sub(t.now))
	}
	if t.phase == ended {
		return later(reportWait)
	}
	t.enter(running)
	t.accepted, t.attempt.worker, t.attempt.call, t.job.Member = true, frame.Worker, frame.Call, frame.Member
	return subjects.Ruling{Verdict: subjects.Proceed, Progress: t.job.Progress, TakesQuota: true}
}

// onNotRun acts on a declined offer, or on the news that the job's target will not run it soon.
func (t *transition) onNotRun(frame *subjects.Frame) {
	wasOffered, blocked := t.phase == offered, frame.Kind == subjects.FrameBlocked
	if !wasOffered && (t.phase != queued || !blocked) {
		return
	}
	t.phase = queued
	switch {
	case t.stopping != nil:
		t.stop(t.stopping)
	case !blocked:
	case frame.Ending == nil || frame.Ending.Error == nil:
		t.follow(lifecycle.Throttled{For: lifecycle.Indefinitely})
	case frame.Ending.Error.Code == api.ProviderRemoved.Name:
		t.phase, t.do.reroute = rerouting, api.ProviderRemoved.Refuse("%s", frame.Ending.Error.Message)
	default:
		t.follow(lifecycle.EndpointDown{Why: api.ProviderDown.Refuse("%s", frame.Ending.Error.Message)})
	}
	if wasOffered && t.phase == queued {
		t.heardAt, t.do.publish = t.now, true
	}
}

// onAgain carries out a retry or a move, for which the worker has already asked the lifecycle.
func (t *transition) onAgain(frame *subjects.Frame) subjects.Ruling {
	if frame.Interrupted {
		t.noteLostCall()
	}
	next := *frame.Progress
	next.Steps = cmp.Or(next.Steps, t.job.Steps) // a worker of the first release drops them
	t.enter(queued)
	if frame.Quota != "" {
		t.job.Targets = slices.Clone(t.job.Targets)
		t.job.Targets[t.job.Target].Quota = frame.Quota
	}
	switch {
	case t.stopping != nil:
		t.job.Attempts, t.job.Steps = next.Attempts, next.Steps
		t.stop(t.stopping)
	case frame.HandedBack:
		t.job.Progress, t.notBefore = next, t.now.Add(frame.Delay)
	default:
		t.requeue(next, frame.Delay)
		return gone
	}
	return later(0)
}

// onAnswer takes any other frame of the valid call. A gap never gives a shorter answer.
func (t *transition) onAnswer(frame *subjects.Frame) subjects.Ruling {
	if frame.N == t.attempt.frames+1 {
		t.addFrame(frame)
	} else if frame.N > t.attempt.frames && t.stopping == nil {
		t.follow(lifecycle.FramesLost{Streamed: t.streamed()})
		if t.stopping == nil {
			t.restart()
			return gone
		}
	}
	if frame.Kind == subjects.FrameEnd && frame.Ending != nil {
		// If the job was being stopped, the reason for that replaces the worker's status. There is one exception:
		// callers often hang up as soon as they have a stream's last event, and such a call has succeeded.
		ending, whole := *frame.Ending, frame.N == t.attempt.frames
		if why := t.stopping; why != nil && (!whole || why.Code != api.JobCancelled || ending.Status != api.Succeeded) {
			ending.Status, ending.Error, ending.Response, ending.ProviderStatus = lifecycle.StatusFor(why), why.JobError(), nil, 0
		}
		t.attempt.finished = true
		t.end(ending)
	} else if t.stopping != nil {
		return gone
	}
	return subjects.Ruling{Verdict: subjects.Proceed, Read: t.attempt.read}
}

func (t *transition) addFrame(frame *subjects.Frame) {
	a := &t.attempt
	a.frames++
	if frame.Kind == subjects.FrameStart {
		a.opening = frame.Ending
	}
	if len(frame.Data) == 0 || t.stopping != nil && t.streamed() {
		return
	}
	a.received += int64(len(frame.Data))
	a.midEvent, t.do.data, t.do.wakeCaller = frame.More, frame.Data, a.opening != nil
	if a.opening == nil && frame.Kind == subjects.FrameData {
		t.markRead() // an answer that is not streamed is buffered whole, however slow its caller
	}
}

// markRead counts all that was received as read, and now and then tells the worker, so that it sends more.
func (t *transition) markRead() {
	a := &t.attempt
	a.read = a.received
	if a.read-a.reported >= subjects.FrameWindow/4 && t.phase != ended {
		a.reported, t.do.reportRead = a.read, true
	}
}
