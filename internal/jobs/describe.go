package jobs

import (
	"encoding/json"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// Describe is what the API shows of a job's label.
func Describe(label *subjects.Label, status api.JobStatus) api.Job {
	job := api.Job{
		ID: label.ID, Object: "job", Status: status, URL: label.Endpoint, Tenant: label.Tenant, Feature: label.Feature,
		Priority: label.Priority, Metadata: label.Metadata, RetryOf: label.RetryOf, CreatedAt: label.CreatedAt,
	}
	if label.Line != nil {
		job.BatchID = label.Line.Batch
	}
	if len(job.Metadata) == 0 {
		job.Metadata = json.RawMessage("{}")
	}
	return job
}

// DescribeEnded is an ended job as the API and webhooks show it, without its answer.
func DescribeEnded(end *subjects.Outcome) api.Job {
	job := Describe(&end.Label, end.Status)
	job.Provider, job.Model, job.Attempts, job.Error = end.Provider, end.Model, end.Attempts, end.Error
	job.Tier, job.RemoteBatch = end.Usage.Tier, end.RemoteBatch
	job.EndedAt = new(end.EndedAt.Truncate(time.Millisecond))
	job.Usage = &api.JobUsage{InputTokens: end.Usage.InputTokens, OutputTokens: end.Usage.OutputTokens, CostUSD: end.Steps.Total(end.Usage.CostUSD)}
	return job
}

// DescribeBatch is a batch as the API and webhooks show it.
func DescribeBatch(batch *subjects.Batch, state subjects.BatchState) api.Batch {
	view := api.Batch{
		ID: batch.ID, Object: "batch", Endpoint: batch.Endpoint, InputFileID: batch.InputFileID,
		CompletionWindow: batch.CompletionWindow, Metadata: batch.Metadata, Model: textOrNil(batch.Model), Usage: state.Usage,
		Counts:    api.BatchCounts{Total: batch.Lines(), Completed: state.Completed, Failed: state.Failed},
		CreatedAt: batch.CreatedAt.Unix(), ExpiresAt: batch.ExpiresAt.Unix(),
	}
	if len(batch.Mistakes) > 0 {
		view.Status, view.FailedAt, view.Errors = api.BatchFailed, &view.CreatedAt, &api.BatchErrors{Object: "list", Data: batch.Mistakes}
		return view
	}
	view.InProgressAt, view.CancellingAt, view.FinalizingAt = &view.CreatedAt, unixOrNil(state.CancellingAt), unixOrNil(state.FinalizingAt)
	switch {
	case !state.EndedAt.IsZero():
		view.Status, view.OutputFileID, view.ErrorFileID = state.Ending, textOrNil(state.OutputFile), textOrNil(state.ErrorFile)
	case state.Ending == api.BatchCancelled:
		view.Status = api.BatchCancelling
	case state.Ending != "":
		view.Status = api.BatchFinalizing
	default:
		view.Status = api.BatchInProgress
	}
	switch view.Status {
	case api.BatchCompleted:
		view.CompletedAt = unixOrNil(state.EndedAt)
	case api.BatchExpired:
		view.ExpiredAt = unixOrNil(state.EndedAt)
	case api.BatchCancelled:
		view.CancelledAt = unixOrNil(state.EndedAt)
	}
	return view
}

func unixOrNil(t time.Time) *int64 {
	if t.IsZero() {
		return nil
	}
	return new(t.Unix())
}

func textOrNil(text string) *string {
	if text == "" {
		return nil
	}
	return &text
}
