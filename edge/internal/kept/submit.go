package kept

import (
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) SubmitJob(c *web.Ctx, who access.Caller) error {
	request, err := who.NewJob(c, h.Jobs)
	if err != nil {
		return err
	}
	body, err := c.ReadPrompt(web.EnvelopeRoom)
	if err != nil {
		return err
	}
	var submission api.Submission
	if err := web.DecodeStrictly(body, &submission); err != nil {
		return err
	}
	fillFrom(request, submission)
	var endSpan func(int)
	request.Header, endSpan = h.Tracer.Request("/v1/jobs", request.Header)
	record, err := h.Jobs.Admit(h.Stages.Running, request)
	if err != nil {
		endSpan(jobs.Explain(err).Code.Status)
		return err
	}
	endSpan(fiber.StatusAccepted)
	return h.replyAccepted(c, record)
}

func fillFrom(request *jobs.Request, submission api.Submission) {
	request.Endpoint, request.Query, _ = strings.Cut(submission.URL, "?")
	request.Body, request.Metadata, request.Inputs = submission.Body, submission.Metadata, submission.Inputs
}

func (h *Handlers) replyAccepted(c *web.Ctx, record *subjects.Record) error {
	job := entry{record: record}.view()
	if record.Order != 0 { // the job existed already, so it may have started or ended
		found, err := h.lookUp(record.ID, record.Tenant)
		if err == nil {
			job, err = h.describe(c.Config, found)
		}
		if err != nil {
			return err
		}
	}
	job.Token = h.Token(job.ID)
	c.Set(api.HeaderJobID, job.ID)
	c.Location("/v1/jobs/" + job.ID)
	return c.Status(fiber.StatusAccepted).JSON(job)
}
