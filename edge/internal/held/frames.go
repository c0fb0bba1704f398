package held

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

var gone = subjects.Ruling{Verdict: subjects.Gone}

// receive acts on a worker's frame. It never blocks, since all of an edge's frames pass through here.
func (c *Call) receive(frame *subjects.Frame) subjects.Ruling {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case frame.Kind == subjects.FramePing:
		return subjects.Ruling{Verdict: subjects.Later}
	case frame.Leg != c.job.Leg:
		return gone
	case c.phase == ended: // "gone" would let the worker drop the job's last trace before it is booked
		return subjects.Ruling{Verdict: subjects.Later, Delay: lastWords}
	}
	switch frame.Kind {
	case subjects.FrameCheck:
		return c.check(frame)
	case subjects.FrameDeclined, subjects.FrameBlocked:
		c.turnedAway(frame)
		return gone
	}
	if c.phase == offered {
		c.phase, c.accepted, c.attempt = running, true, attempt{worker: frame.Worker, call: frame.Call}
	}
	if c.phase != running || frame.Call != c.attempt.call {
		return gone
	}
	if c.stopping == nil {
		c.heardAt = time.Now()
	}
	return c.fromCall(frame)
}

// check lets a worker that has pulled the job make its call, unless another's is still going on.
func (c *Call) check(frame *subjects.Frame) subjects.Ruling {
	// A running call is heard from three times a lease, and its message comes again after a whole one.
	patience := 3*c.hub.Settings.Current().Jobs.Lease/4 - time.Since(c.heardAt)
	switch {
	case c.phase == running && (patience > 0 || c.stopping != nil):
		return subjects.Ruling{Verdict: subjects.Later, Delay: max(patience, lastWords)}
	case c.phase == running && c.streamed():
		c.finish(c.cutShort(workerDied))
		return subjects.Ruling{Verdict: subjects.Later, Delay: lastWords}
	case time.Until(c.notBefore) > 0:
		return subjects.Ruling{Verdict: subjects.Later, Delay: time.Until(c.notBefore)}
	}
	c.phase, c.accepted, c.heardAt = running, true, time.Now()
	c.attempt = attempt{worker: frame.Worker, call: frame.Call}
	return subjects.Ruling{Verdict: subjects.Proceed, Progress: c.job.Progress}
}

var (
	workerDied = api.StreamInterrupted.Refuse("the worker was lost in the middle of the stream")
	framesLost = api.StreamInterrupted.Refuse("a part of the stream was lost on its way from the worker")
)

func (c *Call) turnedAway(frame *subjects.Frame) {
	blocked := frame.Kind == subjects.FrameBlocked
	switch {
	case c.phase != offered && (c.phase != queued || !blocked):
	case c.stopping != nil:
		c.finish(lifecycle.Ending(c.hub.Settings.Current(), &c.job, c.stopping, false, time.Now()))
	case blocked && c.job.HasNext():
		c.move()
	case blocked && frame.Ending != nil && frame.Ending.Error != nil:
		c.accepted = true
		c.finish(lifecycle.Ending(c.hub.Settings.Current(), &c.job, api.ProviderDown.Refuse("%s", frame.Ending.Error.Message), false, time.Now()))
	case c.phase == offered:
		c.enqueue()
	}
}

// fromCall takes a frame of the valid call.
func (c *Call) fromCall(frame *subjects.Frame) subjects.Ruling {
	a := &c.attempt
	if frame.Kind == subjects.FrameAgain && frame.Progress != nil && !c.streamed() {
		return c.again(frame)
	}
	if frame.N > a.frames+1 && c.stopping == nil { // a gap is an error, never a shorter answer
		if !c.streamed() {
			c.hub.Bus.Abort(c.job.ID, c.job.Leg)
			c.requeue(c.job.Progress, 0)
			return gone
		}
		c.stop(framesLost)
	}
	if frame.N == a.frames+1 {
		a.frames++
		c.takeIn(frame)
	}
	if frame.Kind == subjects.FrameEnd && frame.Ending != nil {
		c.end(*frame.Ending, frame.N == a.frames)
	} else if c.stopping != nil {
		return gone
	}
	return subjects.Ruling{Verdict: subjects.Proceed, Read: a.read}
}

func (c *Call) takeIn(frame *subjects.Frame) {
	a := &c.attempt
	if frame.Kind == subjects.FrameStart {
		a.opening = frame.Ending
	}
	if len(frame.Data) == 0 || c.stopping != nil && c.streamed() {
		return
	}
	if a.received += int64(len(frame.Data)); a.unread == nil {
		a.unread = frame.Data
	} else {
		a.unread = append(a.unread, frame.Data...)
	}
	if a.midEvent = frame.More; a.opening != nil {
		async.Notify(c.changed)
	} else if frame.Kind == subjects.FrameData {
		c.noteRead(a.received) // a whole answer is gathered here, however slow its caller
	}
}

// end takes the worker's word, unless the job was being stopped. A caller that leaves as soon as it has
// read a stream's last event has still had its answer.
func (c *Call) end(ending subjects.Ending, whole bool) {
	c.attempt.finished = true
	if why := c.stopping; why != nil && (!whole || why.Code != api.JobCancelled || ending.Status != api.Succeeded) {
		ending.Status, ending.Error, ending.Response, ending.ProviderStatus = lifecycle.StatusFor(why), why.JobError(), nil, 0
	}
	c.finish(ending)
}

func (c *Call) again(frame *subjects.Frame) subjects.Ruling {
	c.attempt = attempt{}
	if c.stopping != nil {
		c.job.Attempts = frame.Progress.Attempts
		c.finish(lifecycle.Ending(c.hub.Settings.Current(), &c.job, c.stopping, false, time.Now()))
		return subjects.Ruling{Verdict: subjects.Later}
	}
	if !frame.HandedBack {
		c.requeue(*frame.Progress, frame.Delay)
		return gone
	}
	c.phase, c.job.Progress, c.notBefore = queued, *frame.Progress, time.Now().Add(frame.Delay)
	c.rearm()
	return subjects.Ruling{Verdict: subjects.Later}
}
