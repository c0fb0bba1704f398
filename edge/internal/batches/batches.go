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
	return c.JSONOrError(jobs.DescribeBatch(batch, state), err)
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
	return c.JSONOrError(jobs.DescribeBatch(batch, state), err)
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
		return batch.ID, jobs.DescribeBatch(batch, state), err
	})
}
