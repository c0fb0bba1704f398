// Package lifecycle decides what follows each event in a job's life. A worker's call, the dispatcher,
// the keeper and the edge all ask Next, and differ only in how they carry its answer out.
//
// Nothing here does I/O, reads a clock or draws a random number.
package lifecycle

import (
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// Event is something that has happened to a job. It is one of the types below.
type Event interface{ event() }

type (
	// Answered means that the provider gave a whole answer.
	Answered struct{}
	// Rejected means that the provider found fault with the request itself. Cause is set if it is one that a
	// target's fallback_on can name.
	Rejected struct{ Cause string }
	// Throttled means that the job's quota grants nothing for a time, as after a 429.
	Throttled struct {
		For time.Duration
		// Alone is set if the quota stays open to other jobs, and only this one must wait.
		Alone bool
		// Rest is set with Alone, if the call went to a member of a pool.
		Rest Rest
	}
	// Failed means that a call failed through the provider's fault, before any text was passed on.
	Failed struct {
		// RetryAfter is the wait that the provider asked for, and Jitter a random number in [0, 1).
		RetryAfter time.Duration
		Jitter     float64
		// Down is set if the endpoint now counts as down. OtherProbeBy is then the time within which
		// another job can become its probe.
		Down         bool
		OtherProbeBy time.Duration
		// Rest is set if the call went to a member of a pool.
		Rest Rest
	}
	// StreamBroke means that the provider's stream broke after some of it was passed on.
	StreamBroke struct{}
	// EndpointDown means that a queued job's endpoint is down.
	EndpointDown struct{ Why *api.Refusal }
	// TargetGone means that the configuration no longer has the job's target. Route is where its model's
	// name leads now, if anywhere.
	TargetGone struct {
		Why   *api.Refusal
		Route []subjects.Target
	}
	// WaitedTooLong means that the job did not get its turn within its max_wait. ForOwnLimit is set if its tenant is
	// waiting for its own limits, which are the same at every target.
	WaitedTooLong struct{ ForOwnLimit bool }
	// Expired means that the job's time is up.
	Expired struct{}
	// WorkerLost means that the job's worker stopped, lost its lease or fell silent during a call.
	// Streamed is set if some of the answer has been passed on.
	WorkerLost struct{ Streamed bool }
	// TakenOver means that the job is taken from a worker that is silent, and did not hand it back. Streamed is as above.
	TakenOver struct{ Streamed bool }
	// Panicked means that Sluice's own code panicked on the job.
	Panicked struct{}
	// FramesLost means that a part of a held job's answer did not reach its edge. Streamed is as above.
	FramesLost struct{ Streamed bool }
	// Stopped means that the job cannot go on at any target: its caller has left, its edge is shutting
	// down, or the queue has failed it.
	Stopped struct{ Why *api.Refusal }
)

// Rest is what a pool's members can still do for a job that one of them has failed or refused.
type Rest struct {
	// Up is set if any is neither down nor paused. ClosedFor is then how long it is until the first of those takes calls.
	Up        bool
	ClosedFor time.Duration
	// Tried has the members that have failed the job, this one included. Branch is where the job waits for one that has
	// not and is up. It is empty if there is none.
	Tried  subjects.Names
	Branch string
}

// Indefinitely is the length of a throttle of which only this is known: it is too long to sit out.
const Indefinitely = time.Duration(math.MaxInt64)

// shortestFurtherWait keeps a job with a tiny max_wait from being looked at all the time.
const shortestFurtherWait = 500 * time.Millisecond

// A job may itself be what kills its workers. From SuspectTakeovers on, it is kept apart from other such jobs,
// and at MaxTakeovers it fails.
const (
	SuspectTakeovers = 2
	MaxTakeovers     = 4
)

func (Answered) event()      {}
func (Rejected) event()      {}
func (Throttled) event()     {}
func (Failed) event()        {}
func (StreamBroke) event()   {}
func (EndpointDown) event()  {}
func (TargetGone) event()    {}
func (WaitedTooLong) event() {}
func (Expired) event()       {}
func (WorkerLost) event()    {}
func (TakenOver) event()     {}
func (Panicked) event()      {}
func (FramesLost) event()    {}
func (Stopped) event()       {}

// Action is what is to be done with a job.
type Action int

const (
	// Wait keeps the job in its place in the queue, and spends no attempt.
	Wait Action = iota
	// Retry spends an attempt, and calls the same target again.
	Retry
	// Move queues the job for another target.
	Move
	// End ends the job.
	End
)

// Decision is what follows an event.
type Decision struct {
	Action Action
	// Progress is the job's from now on, and Delay the time before its next call or, after WaitedTooLong,
	// before it has waited too long again. An End has neither.
	Progress subjects.Progress
	Delay    time.Duration
	// Route, on a Move, replaces the job's targets if it is set.
	Route []subjects.Target
	// Why is the reason for an End. It is nil if the job ends with the result of its call.
	Why *api.Refusal
}

// Next decides what follows an event.
func Next(job *subjects.Job, event Event, retry config.Retry, now time.Time) Decision {
	wait, move := Decision{Action: Wait, Progress: job.Progress}, Decision{Action: Move, Progress: job.Moved(now)}
	moveOr := func(otherwise Decision) Decision {
		if job.HasNext() {
			return move
		}
		return otherwise
	}
	switch event := event.(type) {
	case Throttled:
		if event.Rest.Branch != "" {
			return toOtherMember(job, event.Rest)
		}
		if event.Alone {
			wait.Delay = event.For
		}
		// Refusals are usual on the flex tier, so a job stays for as long as it may wait.
		staysOnFlex := job.OnFlex() && job.Listed().MaxWait > 0 && !job.MaxWaitEnds().IsZero()
		if event.For > retry.FallbackAfter && !staysOnFlex {
			return moveOr(wait)
		}
		return wait
	case Rejected:
		move.Progress.Attempts++
		if job.Listed().FallbackOn.Has(event.Cause) {
			return moveOr(end(nil))
		}
		return end(nil)
	case Failed:
		if event.Rest.Branch != "" && (event.Down || job.Failures+1 < retry.MaxAttempts) {
			next := toOtherMember(job, event.Rest)
			next.Progress.Attempts++
			if !event.Down { // a job that was the probe must not lose an attempt by it
				next.Progress.Failures++
			}
			return next
		}
		event.Down = event.Down && (!event.Rest.Up || !job.Held()) // a held call ends only if its whole pool is down
		move.Progress.Attempts++
		return moveOr(afterFailureOfLastTarget(job, event, retry))
	case EndpointDown:
		if job.Held() { // its caller should not wait out an outage
			return moveOr(end(event.Why))
		}
		return moveOr(wait)
	case TargetGone:
		if len(event.Route) > 0 {
			move.Progress.Target, move.Route = 0, event.Route
			return move
		}
		return moveOr(end(event.Why))
	case WaitedTooLong:
		why := waitedTooLong(job)
		if event.ForOwnLimit && (job.HasNext() || job.MaxWait == 0 || now.Before(job.QueuedAt.Add(job.MaxWait))) {
			wait.Delay = max(job.MaxWaitEnds().Sub(job.QueuedAt), shortestFurtherWait)
			return wait
		} else if event.ForOwnLimit { // its caller has asked not to wait longer
			why = errWaitedTooLong
		}
		return moveOr(end(why))
	case Expired:
		return end(errExpired)
	case WorkerLost:
		if job.Held() && event.Streamed { // a second answer must never follow text that the caller has read
			return end(errWorkerLost)
		}
		return wait
	case TakenOver:
		next := Next(job, WorkerLost(event), retry, now)
		if next.Action == End {
			return next
		}
		next.Progress.Takeovers++
		if next.Progress.Takeovers >= MaxTakeovers {
			return end(errTooManyTakeovers)
		}
		return next
	case Panicked:
		return end(errPanicked)
	case FramesLost:
		if event.Streamed {
			return end(errFramesLost)
		}
		return wait
	case Stopped:
		return end(event.Why)
	default: // Answered and StreamBroke
		return end(nil)
	}
}

func end(why *api.Refusal) Decision { return Decision{Action: End, Why: why} }

func toOtherMember(job *subjects.Job, rest Rest) Decision {
	next := job.Progress
	next.Leg, next.Branch, next.Tried = next.Leg+1, rest.Branch, rest.Tried
	return Decision{Action: Move, Progress: next}
}

func afterFailureOfLastTarget(job *subjects.Job, failure Failed, retry config.Retry) Decision {
	spent := job.Progress
	spent.Attempts++
	spent.Failures++
	if job.Member != nil { // the next round begins with another member
		spent.Tried = subjects.Names(job.Member.Key)
	}
	// Full jitter keeps jobs that failed together from returning together.
	delay := time.Duration(failure.Jitter * float64(retry.Backoff(spent.Failures)))
	delay = max(delay, min(failure.RetryAfter, retry.Cap))
	switch {
	case failure.Down && !job.Held():
		// The fault may be this job's own, so another one should be the next probe.
		return Decision{Action: Wait, Progress: job.Progress, Delay: max(delay, failure.OtherProbeBy)}
	case failure.Down || spent.Failures >= retry.MaxAttempts:
		return end(nil)
	default:
		return Decision{Action: Retry, Progress: spent, Delay: delay}
	}
}

// Deadline returns a job's next deadline, and the event that its passing is. Only a job that is waiting
// for its turn can wait too long.
func Deadline(job *subjects.Job, waiting bool) (time.Time, Event) {
	maxWait := job.MaxWaitEnds()
	if waiting && !maxWait.IsZero() && maxWait.Before(job.ExpiresAt) {
		return maxWait, WaitedTooLong{}
	}
	return job.ExpiresAt, Expired{}
}

// Overdue returns the event of a deadline that has passed, or nil. Expiry comes first.
func Overdue(job *subjects.Job, waiting bool, now time.Time) Event {
	if !now.Before(job.ExpiresAt) {
		return Expired{}
	}
	if at, event := Deadline(job, waiting); !now.Before(at) {
		return event
	}
	return nil
}
