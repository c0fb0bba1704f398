// Package kept serves the routes of kept jobs, which outlive their connection: submitting, reading,
// waiting, streaming, listing, cancelling and retrying. It also admits jobs that arrive over NATS.
package kept

import (
	"cmp"
	"context"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/internal/tracing"
	"github.com/sluice-llm/sluice/subjects"
)

// Handlers serves the routes.
type Handlers struct {
	Stages  *role.Stages
	Bus     *subjects.Bus
	Jobs    *jobs.Service
	Tracer  tracing.Tracer
	Waiters *waiters.Set
	Roster  *subjects.Roster
	// Token returns the token that stands in for a key on one job.
	Token func(job string) string
	// Forecast returns a queued job's position and likely start.
	Forecast func(context.Context, *config.Config, subjects.Queued) (int, *time.Time)

	admitted admitted
}

func (h *Handlers) GetJob(c *web.Ctx, who access.Caller) error {
	found, err := h.lookUp(c.Params("id"), who.Scope)
	if err != nil {
		return err
	}
	job, err := h.describe(c, found)
	if err == nil {
		err = h.linkRetry(h.Stages.Running, &job)
	}
	return c.JSONOrError(job, err)
}

func (h *Handlers) GetResult(c *web.Ctx, who access.Caller) error {
	found, err := h.lookUpEnd(c.Params("id"), who.Scope)
	if err == nil && found.outcome == nil {
		found.state, err = h.Bus.State(h.Stages.Running, found.record.ID)
	}
	if err != nil {
		return err
	}
	c.Set(api.HeaderJobID, found.label().ID)
	switch outcome := found.outcome; {
	case outcome == nil:
		c.Status(fiber.StatusAccepted)
		return c.JSONOrError(h.describe(c, found))
	case outcome.Response == nil:
		return api.NoResult.Refuse("the job is %s and has no answer: %s", outcome.Status, relay.Failure(&outcome.Ending).Message)
	}
	return h.sendAnswer(c, found.outcome)
}

// CancelJob answers with the ended job. One that had already ended stays as it is.
func (h *Handlers) CancelJob(c *web.Ctx, who access.Caller) error {
	found, err := h.end(c.Params("id"), who)
	if err != nil {
		return err
	}
	return c.JSONOrError(h.describe(c, found))
}

func (h *Handlers) end(id string, who access.Caller) (entry, error) {
	found, err := h.lookUp(id, who.Scope)
	if err == nil && found.outcome == nil {
		found.outcome, err = h.Jobs.End(h.Stages.Running, found.record.Job, lifecycle.ErrCancelled)
	}
	return found, err
}

// EraseJob cancels a job that has not ended, since it cannot run without its prompt.
func (h *Handlers) EraseJob(c *web.Ctx, who access.Caller) error {
	found, err := h.end(c.Params("id"), who)
	if err == nil {
		err = h.Bus.Erase(h.Stages.Running, found.outcome)
	}
	if err != nil {
		return err
	}
	job := found.view()
	job.Erased = true
	return c.JSON(job)
}

func (h *Handlers) RetryJob(c *web.Ctx, who access.Caller) error {
	found, err := h.lookUp(c.Params("id"), who.Scope)
	if err == nil {
		err = h.checkRetry(c.Config, found, who)
	}
	if err != nil {
		return err
	}
	record, err := h.retry(found, who)
	if err != nil {
		return err
	}
	return h.replyAccepted(c, record)
}

// retry makes at most one new job of an old one, so a retry that is repeated is not paid for twice.
// The job must have passed checkRetry.
func (h *Handlers) retry(found entry, who access.Caller) (*subjects.Record, error) {
	return h.Jobs.RetryWithin(h.Stages.Running, found.record, retryID(found.record.ID), who.Models())
}

func (h *Handlers) checkRetry(cfg *config.Config, found entry, who access.Caller) error {
	switch status := found.status(); {
	case h.Stages.Accepting.Err() != nil:
		return web.ErrShuttingDown
	case !status.Ended() || status == api.Succeeded:
		return api.WrongState.Refuse("the job is %s; only one that is failed, expired or cancelled can be retried", status)
	case found.record == nil || found.record.Erased:
		return api.WrongState.Refuse("the job's prompt is not stored, so it cannot run again")
	}
	_, err := who.Priority(cfg, h.Jobs, cfg.RunsAt(found.record.Priority).Name)
	return cmp.Or(err, h.Jobs.Scopes(who.Models(), found.record.Tenant).Check(found.record.Model))
}
