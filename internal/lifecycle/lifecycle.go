// Package lifecycle decides what follows each event in a job's life. A worker's call, the dispatcher,
// the keeper and the edge all ask Next, and differ only in how they carry its answer out.
//
// Nothing here does I/O, reads a clock or draws a random number.
package lifecycle

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// shortestFurtherWait keeps a job with a tiny max_wait from being looked at all the time.
const shortestFurtherWait = 500 * time.Millisecond

// A job may itself be what kills its workers. From SuspectTakeovers on, it is kept apart from other such jobs,
// and at MaxTakeovers it fails.
const (
	SuspectTakeovers = 2
	MaxTakeovers     = 4
)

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
		if event.OtherMembers.Branch != "" {
			return toOtherMember(job, event.OtherMembers)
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
		if event.OtherMembers.Branch != "" && (event.Down || job.Failures+1 < retry.MaxAttempts) {
			next := toOtherMember(job, event.OtherMembers)
			next.Progress.Attempts++
			if !event.Down { // a job that was the probe must not lose an attempt by it
				next.Progress.Failures++
			}
			return next
		}
		event.Down = event.Down && (!event.OtherMembers.Up || !job.Held()) // a held call ends only if its whole pool is down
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

func toOtherMember(job *subjects.Job, others OtherMembers) Decision {
	next := job.Progress
	next.Leg, next.Branch, next.Tried = next.Leg+1, others.Branch, others.Tried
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
