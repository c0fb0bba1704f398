package jobs

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// End ends a kept job without its worker, as for a cancel or an expiry, and returns the stored outcome. An earlier
// outcome wins. A worker that runs the job stops when it is notified of the outcome.
func (s *Service) End(ctx context.Context, job subjects.Job, why *api.Refusal) (*subjects.Outcome, error) {
	state, err := s.bus.State(ctx, job.ID)
	if err != nil {
		return nil, err
	}
	job = state.Apply(job)
	job.Member = state.RunningOn()
	ending := lifecycle.Ending(s.settings.Current(), &job, why, state.Worker != "", time.Now())
	mine := &subjects.Outcome{Label: job.Label, Ending: ending, Call: state.Call, Outside: true}
	if job.Stream && state.Worker != "" {
		s.countStreamed(ctx, mine)
	}
	outcome, err := s.bus.StoreOutcome(ctx, mine)
	if outcome == mine {
		_ = s.bus.Withdraw(ctx, &job.Label) // if this fails, the keeper repeats it
	}
	return outcome, err
}

// countStreamed sets the outcome's usage from the events streamed so far, since readers may have seen them.
func (s *Service) countStreamed(ctx context.Context, outcome *subjects.Outcome) {
	events, _ := s.bus.StreamedEvents(ctx, outcome.ID, outcome.Call) // a lower estimate is better than a job that cannot be ended
	streamed, chars := wire.Tally(wire.Endpoint(outcome.Endpoint), events)
	if streamed.Input == 0 {
		streamed.Input = outcome.Usage.InputTokens
	}
	outcome.Usage = lifecycle.Consumed(s.settings.Current(), outcome.Provider, outcome.Model, streamed.Billed())
	outcome.Usage.ResponseChars, outcome.Usage.Estimated = chars, true
}

// Refuse stores a failed outcome for a request that cannot be admitted. It is for requests with no connection to
// answer on, such as a batch's lines. The request must have an ID.
func (s *Service) Refuse(ctx context.Context, request *Request, why *api.Refusal) error {
	label := subjects.Label{
		ID: request.ID, Tenant: request.Tenant, Priority: s.settings.Current().RunsAt(request.Priority).Name, CreatedAt: time.Now().UTC(), Line: request.Line,
	}
	if endpoint, ok := wire.ParseEndpoint(request.Endpoint); ok {
		label.Endpoint = string(endpoint)
	}
	// Store only the labels that are valid, since an invalid one may be why the request was refused.
	if CheckName("feature", request.Feature) == nil {
		label.Feature = request.Feature
	}
	if checkLabels(&Request{Metadata: request.Metadata}) == nil {
		label.Metadata = request.Metadata
	}
	record := &subjects.Record{Job: subjects.Job{Label: label}, Erased: true}
	if _, err := s.End(ctx, record.Job, why); err != nil {
		return err
	}
	return s.bus.CreateRecord(ctx, record)
}
