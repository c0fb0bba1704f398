package lifecycle

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// codeWorkerLost marks the step of a call whose worker gave no report, and after which the job went on.
const codeWorkerLost = "worker_lost"

// WithStep returns the job's steps with one more, which began at that time at the job's current target.
func WithStep(job *subjects.Job, step subjects.Step, began time.Time) *subjects.Steps {
	target := job.Current()
	readyMS := max(job.Steps.EndMS(), job.QueuedAt.Sub(job.CreatedAt).Milliseconds())
	step.Provider, step.Model = target.Provider, target.Model
	step.StartMS = max(readyMS, began.Sub(job.CreatedAt).Milliseconds())
	step.WaitMS = step.StartMS - readyMS
	return job.Steps.With(step)
}

// WithLostCall returns the job's steps with a call whose worker gave no report, so that its times are not known.
func WithLostCall(job *subjects.Job, estimate subjects.Consumption) *subjects.Steps {
	return WithStep(job, subjects.Step{ErrorCode: codeWorkerLost, Usage: &estimate}, job.CreatedAt)
}

// WithSkip returns the steps of a job that an event has moved on, with no call, from its current target.
func WithSkip(job *subjects.Job, event Event, now time.Time) *subjects.Steps {
	var why string
	switch event.(type) {
	case Throttled:
		why = "It is cooling down after a 429."
	case EndpointDown:
		why = "It is down."
	case TargetGone:
		why = "It is no longer in the configuration."
	case WaitedTooLong:
		why = "The job did not get its turn within max_wait."
	default:
		return job.Steps
	}
	return WithStep(job, subjects.Step{Skipped: why}, now)
}
