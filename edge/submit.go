package edge

import (
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (e *Edge) submitJob(c *fiber.Ctx, who caller) error {
	request, err := e.newRequest(c, who)
	if err != nil {
		return err
	}
	body, err := e.readPrompt(c, envelopeRoom)
	if err != nil {
		return err
	}
	var submission api.Submission
	if err := decodeStrictly(body, &submission); err != nil {
		return err
	}
	fillFrom(request, submission)
	var endSpan func(int)
	request.Header, endSpan = e.Tracer.Request("/v1/jobs", request.Header)
	record, err := e.Jobs.Admit(e.living, request)
	if err != nil {
		endSpan(jobs.Explain(err).Code.Status)
		return err
	}
	endSpan(fiber.StatusAccepted)
	return e.replyAccepted(c, record)
}

func fillFrom(request *jobs.Request, submission api.Submission) {
	request.Endpoint, request.Query, _ = strings.Cut(submission.URL, "?")
	request.Body, request.Metadata, request.Inputs = submission.Body, submission.Metadata, submission.Inputs
}

func (e *Edge) replyAccepted(c *fiber.Ctx, record *subjects.Record) error {
	job := entry{record: record}.view()
	if record.Order != 0 { // it was read, not made just now, so it may have come further
		found, err := e.lookUp(record.ID, record.Tenant)
		if err == nil {
			job, err = e.describe(found)
		}
		if err != nil {
			return err
		}
	}
	job.Token = e.keys.token(job.ID)
	c.Set(api.HeaderJobID, job.ID)
	c.Location("/v1/jobs/" + job.ID)
	return c.Status(fiber.StatusAccepted).JSON(job)
}
