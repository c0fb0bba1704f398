package edge

import (
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// newRequest reads what a request's headers ask of its job.
func (e *Edge) newRequest(c *fiber.Ctx, who caller) (*jobs.Request, error) {
	if e.admitting.Err() != nil {
		return nil, errShuttingDown
	}
	priority, err := e.priorityFor(who, c.Get(api.HeaderPriority))
	if err != nil {
		return nil, err
	}
	q := query{c: c}
	deadline := func(name string) time.Duration {
		if text := c.Get(name); text != "" {
			return atLeastAnInstant(q.seconds(name, text))
		}
		return 0
	}
	request := &jobs.Request{
		Tenant: who.tenant(), Feature: c.Get(api.HeaderFeature), Priority: priority,
		Header: forwardedHeaders(c), IdempotencyKey: c.Get(api.HeaderIdempotencyKey),
		MaxWait: deadline(api.HeaderMaxWait), ExpiresIn: deadline(api.HeaderExpiresIn),
		NoFallback: strings.EqualFold(c.Get(api.HeaderFallback), "none"),
	}
	if !request.NoFallback && c.Get(api.HeaderFallback) != "" {
		q.refuse(api.HeaderFallback, `can only be "none"`)
	}
	return request, q.err
}

// atLeastAnInstant gives "0 seconds" the time that it takes a free worker to pick a job up.
func atLeastAnInstant(d time.Duration) time.Duration { return max(d, 50*time.Millisecond) }

func forwardedHeaders(c *fiber.Ctx) map[string]string {
	var forwarded map[string]string
	for key, value := range c.Request().Header.All() {
		name := strings.ToLower(string(key))
		if !wire.Forwarded(name) && name != "traceparent" && name != "tracestate" {
			continue
		}
		if forwarded == nil {
			forwarded = map[string]string{}
		}
		if earlier, repeated := forwarded[name]; repeated {
			forwarded[name] = earlier + "," + string(value)
		} else {
			forwarded[name] = string(value)
		}
	}
	return forwarded
}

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
	record, err := e.Desk.Admit(e.living, request)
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
