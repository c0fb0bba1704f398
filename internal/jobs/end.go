package jobs

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// Cancelled is why a job that someone cancelled ended.
func Cancelled() *api.Refusal { return api.JobCancelled.Refuse("the job was cancelled") }

// Expired is why a job that was not finished in time ended.
func Expired() *api.Refusal { return api.JobExpired.Refuse("the job expired before it was finished") }

// WaitedTooLong is why a job ended that did not get its turn in time and had no next target.
func WaitedTooLong() *api.Refusal {
	return api.MaxWaitPassed.Refuse("the job did not get its turn within %s", api.HeaderMaxWait)
}

// StatusFor is the status of a job that ends for that reason.
func StatusFor(why *api.Refusal) api.JobStatus {
	switch why.Code {
	case api.JobCancelled, api.LineCancelled:
		return api.Cancelled
	case api.JobExpired, api.LineExpired, api.MaxWaitPassed:
		return api.Expired
	default:
		return api.Failed
	}
}

// Ending is how a job ends for a reason of Sluice's own. If a call was under way, that counts as an
// attempt and its input is estimated.
func (d *Desk) Ending(job *subjects.Job, why *api.Refusal, inCall bool) subjects.Ending {
	target, now := job.Current(), time.Now().UTC()
	ending := subjects.Ending{
		Status: StatusFor(why), EndedAt: now, Provider: target.Provider, Model: target.Model,
		Attempts: job.Attempts, QueueMS: now.Sub(job.CreatedAt).Milliseconds(), Error: why.JobError(),
	}
	if inCall {
		ending.Attempts++
		ending.Usage = subjects.Consumption{InputTokens: int64(job.InputTokens), Estimated: true}
	}
	d.Price(&ending)
	return ending
}

// Price sets the cost of an ending's usage, at the price of this moment.
func (d *Desk) Price(ending *subjects.Ending) {
	used := &ending.Usage
	used.CostUSD = d.cfg.Cost(ending.Provider, ending.Model, used.InputTokens, used.OutputTokens, used.CacheReadTokens, used.CacheWriteTokens)
}

// End ends a kept job from outside, unless it has ended, and returns the outcome that holds.
// The outcome's bell stops the job's worker.
func (d *Desk) End(ctx context.Context, job subjects.Job, why *api.Refusal) (*subjects.Outcome, error) {
	state, err := d.bus.State(ctx, job.ID)
	if err != nil {
		return nil, err
	}
	if state.Revision != 0 {
		job.Progress = state.Progress
	}
	mine := &subjects.Outcome{Label: job.Label, Ending: d.Ending(&job, why, state.Worker != ""), Call: state.Call, Outside: true}
	if job.Stream && state.Worker != "" {
		d.countStreamed(ctx, mine)
	}
	outcome, err := d.bus.Conclude(ctx, mine)
	if outcome == mine {
		_ = d.bus.Withdraw(ctx, &job.Label) // the keeper does it again
	}
	return outcome, err
}

// countStreamed books what a call that is cut short has written, which its readers may have seen.
func (d *Desk) countStreamed(ctx context.Context, outcome *subjects.Outcome) {
	events, _ := d.bus.StreamedEvents(ctx, outcome.ID, outcome.Call) // a lower estimate is better than a job that cannot be ended
	streamed, chars := wire.Tally(wire.Endpoint(outcome.Endpoint), events)
	used := &outcome.Usage
	if streamed.Input > 0 {
		used.InputTokens, used.CacheReadTokens, used.CacheWriteTokens = streamed.Input, streamed.CacheRead, streamed.CacheWrite
	}
	used.OutputTokens, used.ResponseChars = streamed.Output, chars
	d.Price(&outcome.Ending)
}

// Refuse gives a request that cannot be admitted a failed outcome, for a sender who is not there to
// be told. The request must have an ID.
func (d *Desk) Refuse(ctx context.Context, request *Request, why *api.Refusal) error {
	label := subjects.Label{
		ID: request.ID, Tenant: request.Tenant, Priority: d.RunsAt(request.Priority), CreatedAt: time.Now().UTC(), Line: request.Line,
	}
	if endpoint, ok := wire.ParseEndpoint(request.Endpoint); ok {
		label.Endpoint = string(endpoint)
	}
	// What made the request unfit must not be stored with it.
	if CheckName("feature", request.Feature) == nil {
		label.Feature = request.Feature
	}
	if checkLabels(&Request{Metadata: request.Metadata}) == nil {
		label.Metadata = request.Metadata
	}
	record := &subjects.Record{Job: subjects.Job{Label: label}, Erased: true}
	if _, err := d.End(ctx, record.Job, why); err != nil {
		return err
	}
	return d.bus.CreateRecord(ctx, record)
}
