package edge

import (
	"errors"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

var errUnknownBatch = api.NotFound.Refuse("there is no such batch; it may be past batches.retention")

func (e *Edge) findBatch(id string, who caller) (*subjects.Batch, error) {
	if !subjects.IsID("batch", id) {
		return nil, errUnknownBatch
	}
	batch, err := e.Bus.Batch(e.living, id, who.scope)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, errUnknownBatch
	}
	return batch, err
}

func (e *Edge) getBatch(c *fiber.Ctx, who caller) error {
	batch, err := e.findBatch(c.Params("id"), who)
	if err != nil {
		return err
	}
	return e.replyWithBatch(c, batch)
}

func (e *Edge) replyWithBatch(c *fiber.Ctx, batch *subjects.Batch) error {
	state, err := e.Bus.BatchState(e.living, batch.ID)
	if err != nil {
		return err
	}
	return c.JSON(batchView(batch, state))
}

// cancelBatch leaves the rest to the keeper. A batch whose end is decided stays as it is.
func (e *Edge) cancelBatch(c *fiber.Ctx, who caller) error {
	batch, err := e.findBatch(c.Params("id"), who)
	if err != nil {
		return err
	}
	state, err := e.Bus.UpdateBatchState(e.living, batch.ID, func(state *subjects.BatchState) bool {
		if state.Ending != "" || len(batch.Mistakes) > 0 {
			return false
		}
		state.Ending, state.CancellingAt = api.BatchCancelled, time.Now().UTC()
		return true
	})
	if err != nil {
		return err
	}
	return c.JSON(batchView(batch, state))
}

func (e *Edge) listBatches(c *fiber.Ctx, who caller) error {
	q := query{c: c}
	limit := q.limit(20, 100)
	after, err := new(subjects.Batch), q.err
	if id := c.Query("after"); id != "" && err == nil {
		after, err = e.findBatch(id, who)
	}
	if err != nil {
		return asBadAfter(err, errUnknownBatch)
	}
	return sendPage(c, e.Bus.NewestBatches(e.holding, who.scope, after.Order), limit, func(batch *subjects.Batch) (string, api.Batch, error) {
		state, err := e.Bus.BatchState(e.living, batch.ID)
		return batch.ID, batchView(batch, state), err
	})
}

func batchView(batch *subjects.Batch, state subjects.BatchState) api.Batch {
	view := api.Batch{
		ID: batch.ID, Object: "batch", Endpoint: batch.Endpoint, InputFileID: batch.InputFileID,
		CompletionWindow: batch.CompletionWindow, Metadata: batch.Metadata,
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
