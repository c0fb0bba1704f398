// Package batches serves OpenAI's routes for files and batches. It stores a batch's lines, and a worker's
// keeper makes jobs of them.
package batches

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// Handlers serves the routes.
type Handlers struct {
	Stages *role.Stages
	Bus    *subjects.Bus
	Jobs   *jobs.Service
}

var errUnknownBatch = api.NotFound.Refuse("there is no such batch; it may be past batches.retention")

func (h *Handlers) findBatch(id string, who access.Caller) (*subjects.Batch, error) {
	if !subjects.IsID("batch", id) {
		return nil, errUnknownBatch
	}
	batch, err := h.Bus.Batch(h.Stages.Running, id, who.Scope)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, errUnknownBatch
	}
	return batch, err
}

func (h *Handlers) GetBatch(c *web.Ctx, who access.Caller) error {
	batch, err := h.findBatch(c.Params("id"), who)
	if err != nil {
		return err
	}
	return h.replyWithBatch(c, batch)
}

func (h *Handlers) replyWithBatch(c *web.Ctx, batch *subjects.Batch) error {
	state, err := h.Bus.BatchState(h.Stages.Running, batch.ID)
	return c.JSONOrError(batchView(batch, state), err)
}

// CancelBatch marks the batch, and the keeper then cancels its jobs. A batch that is already ending stays as it is.
func (h *Handlers) CancelBatch(c *web.Ctx, who access.Caller) error {
	batch, err := h.findBatch(c.Params("id"), who)
	if err != nil {
		return err
	}
	state, err := h.Bus.UpdateBatchState(h.Stages.Running, batch.ID, func(state *subjects.BatchState) bool {
		if state.Ending != "" || len(batch.Mistakes) > 0 {
			return false
		}
		state.Ending, state.CancellingAt = api.BatchCancelled, time.Now().UTC()
		return true
	})
	return c.JSONOrError(batchView(batch, state), err)
}

func (h *Handlers) ListBatches(c *web.Ctx, who access.Caller) error {
	q := c.NewQuery()
	limit := q.Limit(20, 100)
	after, err := new(subjects.Batch), q.Err()
	if id := c.Query("after"); id != "" && err == nil {
		after, err = h.findBatch(id, who)
	}
	if err != nil {
		return web.AsBadAfter(err, errUnknownBatch)
	}
	return web.SendPage(c, h.Bus.NewestBatches(c.WhileConnected(h.Stages.Grace), who.Scope, after.Order), limit, func(batch *subjects.Batch) (string, api.Batch, error) {
		state, err := h.Bus.BatchState(h.Stages.Running, batch.ID)
		return batch.ID, batchView(batch, state), err
	})
}

func batchView(batch *subjects.Batch, state subjects.BatchState) api.Batch {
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
