// Package calls serves the providers' own routes, on which the caller waits for the answer, and the
// list of models.
package calls

import (
	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/internal/tracing"
	"github.com/sluice-llm/sluice/subjects"
)

// Handlers serves the routes.
type Handlers struct {
	Stages *role.Stages
	Bus    *subjects.Bus
	Jobs   *jobs.Service
	Tracer tracing.Tracer
	Hub    *held.Hub
	Models *config.Derived[Listings]
	// Follow admits a kept job if its caller can wait, and reads its answer.
	Follow func(c *web.Ctx, tenant string, admit func() (*subjects.Record, error)) (*subjects.Label, relay.Source, error)
}

// Call serves a route on which the caller waits for the answer.
func (h *Handlers) Call(endpoint wire.Endpoint) access.Handler {
	return func(c *web.Ctx, who access.Caller) error {
		request, err := h.readCall(c, who, endpoint)
		if err != nil {
			return err
		}
		var endSpan func(int)
		request.Header, endSpan = h.Tracer.Request(string(endpoint), request.Header)
		job, answer, err := h.start(c, request)
		c.ReleaseBody()
		if err != nil {
			endSpan(jobs.Explain(err).Code.Status)
			return err
		}
		return relay.New(c, job, answer, endSpan).Reply(c)
	}
}

func (h *Handlers) readCall(c *web.Ctx, who access.Caller, endpoint wire.Endpoint) (*jobs.Request, error) {
	request, err := who.NewJob(c, h.Jobs)
	if err != nil {
		return nil, err
	}
	request.Endpoint, request.Query = string(endpoint), string(c.Request().URI().QueryString())
	request.Body, err = c.ReadPrompt(0)
	return request, err
}

// start makes a kept job of a request with an idempotency key, and a held one of any other.
func (h *Handlers) start(c *web.Ctx, request *jobs.Request) (*subjects.Label, relay.Source, error) {
	request.Awaited = true
	if request.IdempotencyKey != "" {
		return h.Follow(c, request.Tenant, func() (*subjects.Record, error) { return h.Jobs.Admit(h.Stages.Running, request) })
	}
	record, err := h.Jobs.Prepare(request)
	if err == nil {
		err = h.Jobs.AllowJob(record)
	}
	if err != nil {
		return nil, nil, err
	}
	answer, err := h.Hub.Start(h.Stages.Running, c.Config, record)
	record.Body = nil
	return &record.Label, answer, err
}
