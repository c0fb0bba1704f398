package edge

import (
	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

func (e *Edge) getJob(c *fiber.Ctx, who caller) error {
	found, err := e.lookUp(c.Params("id"), who.scope)
	if err != nil {
		return err
	}
	return e.replyWithJob(c, found)
}

func (e *Edge) replyWithJob(c *fiber.Ctx, found entry) error {
	job, err := e.describe(found)
	if err != nil {
		return err
	}
	return c.JSON(job)
}

func (e *Edge) getResult(c *fiber.Ctx, who caller) error {
	found, err := e.lookUpEnd(c.Params("id"), who.scope)
	if err == nil && found.outcome == nil {
		found.state, err = e.Bus.State(e.living, found.record.ID)
	}
	if err != nil {
		return err
	}
	c.Set(api.HeaderJobID, found.label().ID)
	switch outcome := found.outcome; {
	case outcome == nil:
		job, err := e.describe(found)
		if err != nil {
			return err
		}
		return c.Status(fiber.StatusAccepted).JSON(job)
	case outcome.Response == nil:
		return api.NoResult.Refuse("the job is %s and has no answer: %s", outcome.Status, failureOf(&outcome.Ending).Message)
	}
	body, err := e.answerOf(found.outcome)
	if err != nil {
		return err
	}
	return sendWhole(c, &found.outcome.Ending, body)
}

// cancelJob answers with the job as it ended, which may have been before.
func (e *Edge) cancelJob(c *fiber.Ctx, who caller) error {
	found, err := e.end(c.Params("id"), who)
	if err != nil {
		return err
	}
	return e.replyWithJob(c, found)
}

func (e *Edge) end(id string, who caller) (entry, error) {
	found, err := e.lookUp(id, who.scope)
	if err == nil && found.outcome == nil {
		found.outcome, err = e.Jobs.End(e.living, found.record.Job, lifecycle.ErrCancelled)
	}
	return found, err
}

// eraseJob cancels a job that has not ended, since it cannot run without its prompt.
func (e *Edge) eraseJob(c *fiber.Ctx, who caller) error {
	found, err := e.end(c.Params("id"), who)
	if err == nil {
		err = e.Bus.Erase(e.living, found.outcome)
	}
	if err != nil {
		return err
	}
	job := found.view()
	job.Erased = true
	return c.JSON(job)
}

func (e *Edge) retryJob(c *fiber.Ctx, who caller) error {
	found, err := e.lookUp(c.Params("id"), who.scope)
	if err == nil {
		err = e.checkRetry(found, who)
	}
	if err != nil {
		return err
	}
	record, err := e.retry(found)
	if err != nil {
		return err
	}
	return e.replyAccepted(c, record)
}

// retry makes at most one new job of an old one, so a retry that is repeated is not paid for twice.
// The job must have passed checkRetry.
func (e *Edge) retry(found entry) (*subjects.Record, error) {
	return e.Jobs.Retry(e.living, found.record, subjects.DerivedID("job", "retry", found.record.ID))
}

func (e *Edge) checkRetry(found entry, who caller) error {
	switch status := found.status(); {
	case e.admitting.Err() != nil:
		return errShuttingDown
	case !status.Ended() || status == api.Succeeded:
		return api.WrongState.Refuse("the job is %s; only one that is failed, expired or cancelled can be retried", status)
	case found.record == nil || found.record.Erased:
		return api.WrongState.Refuse("the job's prompt is not stored, so it cannot run again")
	}
	_, err := e.priorityFor(who, e.Settings.Current().RunsAt(found.record.Priority).Name)
	return err
}
