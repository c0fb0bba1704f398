package lifecycle

import (
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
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
		// OtherMembers is set with Alone, if the call went to a member of a pool.
		OtherMembers OtherMembers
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
		// OtherMembers is set if the call went to a member of a pool.
		OtherMembers OtherMembers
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

// OtherMembers is what a pool's members can still do for a job that one of them has failed or refused.
type OtherMembers struct {
	// Up is set if any is neither down nor paused. ClosedFor is then how long it is until the first of those takes calls.
	Up        bool
	ClosedFor time.Duration
	// Tried has the members that have failed the job, this one included. Branch is where the job waits for one that has
	// not and is up. It is empty if there is none.
	Tried  subjects.Names
	Branch string
}

// Indefinitely stands for a throttle of unknown length that is too long to wait for.
const Indefinitely = time.Duration(math.MaxInt64)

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
