package jobs

import (
	"context"
	"regexp"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// quoted matches a value that a refusal quotes from the request.
var quoted = regexp.MustCompile(`"(\\.|[^"\\])*"`)

// noteUnfit adds a step for a target that cannot carry the request.
func noteUnfit(record *subjects.Record, provider, model, why string) {
	record.Steps = record.Steps.With(subjects.Step{Provider: provider, Model: model, Skipped: quoted.ReplaceAllLiteralString(why, `"..."`)})
}

// WithLostCall returns the steps of a kept job that goes on, although its state still names a worker's call. The
// provider bills that call: its input, and what it had streamed.
func (s *Service) WithLostCall(ctx context.Context, job subjects.Job, state subjects.State) *subjects.Steps {
	job = state.Apply(job)
	job.Member = state.RunningOn()
	lost := subjects.Outcome{
		Label: job.Label, Call: state.Call, Ending: lifecycle.Ending(s.settings.Current(), &job, lifecycle.ErrCancelled, true, time.Now()),
	}
	if job.Stream {
		s.countStreamed(ctx, &lost)
	}
	return lifecycle.WithLostCall(&job, lost.Usage)
}
