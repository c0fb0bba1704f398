package batches

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// Collect keeps the results of those of the jobs that are lines of an open batch.
func (r *Runner) Collect(ctx context.Context, outcomes []*subjects.Outcome) error {
	open := map[string]bool{}
	var collecting errgroup.Group
	collecting.SetLimit(8)
	for _, outcome := range outcomes {
		if outcome.Line == nil {
			continue
		}
		batch := outcome.Line.Batch
		if _, known := open[batch]; !known {
			var err error
			if open[batch], err = r.Bus.BatchIsOpen(ctx, batch); err != nil {
				return errors.Join(err, collecting.Wait())
			}
		}
		if open[batch] {
			collecting.Go(func() error { return r.collect(ctx, outcome) })
		}
	}
	return collecting.Wait()
}

func (r *Runner) collect(ctx context.Context, outcome *subjects.Outcome) error {
	result := newResult(outcome.ID, outcome.Line.CustomID, outcome.Error)
	room := r.Memory.Claim(memory.Receiving, outcome.Tenant)
	defer room.Release()
	if outcome.Response != nil {
		switch body, err := r.loadAnswer(ctx, outcome.Response, room); {
		case errors.Is(err, subjects.ErrNotFound):
			result.Error = api.NoResult.Refuse("the job's answer was erased").JobError()
		case err != nil:
			return err
		default: // a provider's own error is a response, as at OpenAI
			result.Response, result.Error = &api.BatchResponse{StatusCode: outcome.Response.StatusCode, RequestID: outcome.ID, Body: api.AsJSON(body)}, nil
		}
	}
	kind := subjects.Errors
	if outcome.Status == api.Succeeded {
		kind = subjects.Output
	}
	text, err := encodeResult(result)
	if err != nil {
		return err
	}
	return r.Bus.StoreResult(ctx, outcome.Line, kind, text)
}

// loadAnswer waits for room for an answer and for the two copies that encoding it makes.
func (r *Runner) loadAnswer(ctx context.Context, response *subjects.Response, room *memory.Claim) ([]byte, error) {
	content, err := r.Bus.OpenAnswer(ctx, response)
	if err == nil {
		err = room.WaitBriefly(ctx, 3*content.Size)
	}
	if err != nil {
		return nil, err
	}
	return content.Bytes()
}

func newResult(job, customID string, failure *api.JobError) api.BatchResult {
	return api.BatchResult{ID: "batch_req_" + strings.TrimPrefix(job, "job_"), CustomID: customID, Error: failure}
}

// encodeResult gives one line with its line feed, even of an answer that the provider spread over several.
func encodeResult(result api.BatchResult) ([]byte, error) {
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(result)
	return line.Bytes(), err
}
