package edge

import (
	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// call serves a route on which the caller waits for the answer.
func (e *Edge) call(endpoint wire.Endpoint) handler {
	return func(c *fiber.Ctx, who caller) error {
		request, err := e.readCall(c, who, endpoint)
		if err != nil {
			return err
		}
		var endSpan func(int)
		request.Header, endSpan = e.Tracer.Request(string(endpoint), request.Header)
		job, answer, err := e.start(request)
		if err != nil {
			endSpan(jobs.Explain(err).Code.Status)
			return err
		}
		return e.newRelay(c, job, answer, endSpan).reply(c)
	}
}

func (e *Edge) readCall(c *fiber.Ctx, who caller, endpoint wire.Endpoint) (*jobs.Request, error) {
	request, err := e.newRequest(c, who)
	if err != nil {
		return nil, err
	}
	request.Endpoint, request.Query = string(endpoint), string(c.Request().URI().QueryString())
	request.Body, err = e.readPrompt(c, 0)
	return request, err
}

// start makes a kept job of a request with an idempotency key, and a held one of any other.
func (e *Edge) start(request *jobs.Request) (*subjects.Label, source, error) {
	if request.IdempotencyKey != "" {
		record, err := e.Jobs.Admit(e.living, request)
		if err != nil {
			return nil, nil, err
		}
		answer, err := e.follow(&record.Label, followOptions{until: e.holding})
		return &record.Label, answer, err
	}
	record, err := e.Jobs.Prepare(request)
	if err == nil {
		err = e.Jobs.Allow(record.Tenant)
	}
	if err != nil {
		return nil, nil, err
	}
	answer, err := e.hub.Start(e.living, &record.Job)
	return &record.Label, answer, err
}

// countTokens has a worker ask the model's first target, without queuing.
func (e *Edge) countTokens(c *fiber.Ctx, who caller) error {
	request, err := e.readCall(c, who, wire.Messages)
	if err != nil {
		return err
	}
	job, err := e.Jobs.Prepare(request)
	if err != nil {
		return err
	}
	reply, err := e.ask(subjects.Question{
		Provider: job.Current().Provider, Model: job.Current().Model, Endpoint: string(wire.CountTokens),
		Query: job.Query, Header: job.Header, InputTokens: job.InputTokens, Payload: job.Payload,
	})
	if err != nil {
		return err
	}
	c.Set(api.HeaderProvider, job.Current().Provider)
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	return c.Status(reply.StatusCode).Send(reply.Body)
}
