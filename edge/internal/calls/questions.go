package calls

import (
	"cmp"
	"context"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

const questionTimeout = 35 * time.Second

var errOlderWorker = api.NoWorkers.Refuse("a worker of an older release is running, which cannot serve this route; upgrade it")

// CountTokens serves a route on which a worker asks the model's first target, without queuing.
func (h *Handlers) CountTokens(endpoint wire.Endpoint) access.Handler {
	return func(c *web.Ctx, who access.Caller) error {
		request, err := h.readCall(c, who, endpoint.Main())
		if err != nil {
			return err
		}
		job, err := h.Jobs.Prepare(request)
		if err != nil {
			return err
		}
		if endpoint == wire.InputTokens && h.Jobs.BesideRelease() {
			return errOlderWorker
		}
		// The target's set does not apply: it may have fields, such as max_tokens, that these routes refuse.
		job.Body, _ = rawjson.Without(job.Body, job.Listed().Drop.List())
		return h.ask(c, subjects.Question{
			Provider: job.Current().Provider, Model: job.Current().Model, Endpoint: string(endpoint),
			Query: job.Query, Header: job.Header, InputTokens: job.InputTokens, Tenant: job.Tenant, Payload: job.Payload,
		})
	}
}

// Stored serves a route that reads or deletes one of the tenant's stored responses, at the account that holds it.
// The suffix is what follows the id in the path.
func (h *Handlers) Stored(suffix string) access.Handler {
	return func(c *web.Ctx, who access.Caller) error {
		id := c.Segment("id")
		if c.QueryBool("stream") {
			return api.InvalidRequest.Refuse("a stored response cannot be streamed; to resume a stream, submit a job").About("stream")
		}
		holder, err := h.Jobs.HolderOfResponse(h.Stages.Running, who.Tenant(), id)
		if err != nil {
			return err
		}
		if h.Jobs.BesideRelease() {
			return errOlderWorker
		}
		return h.ask(c, subjects.Question{
			Provider: holder, Method: strings.Clone(c.Method()), Endpoint: string(wire.Responses) + "/" + id + suffix,
			Query: string(c.Request().URI().QueryString()), Tenant: who.Tenant(),
		})
	}
}

// ask relays a worker's answer to a question.
func (h *Handlers) ask(c *web.Ctx, question subjects.Question) error {
	ctx, cancel := context.WithTimeout(h.Stages.Grace, questionTimeout)
	defer cancel()
	reply, err := h.Bus.Ask(ctx, question)
	if err != nil {
		return err
	} else if reply.Error != nil {
		return relay.Failure(&subjects.Ending{Error: reply.Error})
	}
	if large := reply.Offloaded; large != nil {
		defer h.Bus.DeleteBlob(h.Stages.Running, large.Blob) //nolint:errcheck // the keeper sweeps what is left
		if err := c.ReserveAnswer(large.BlobBytes); err != nil {
			return err
		}
		if reply.Body, err = h.Bus.LoadBody(ctx, *large); err != nil {
			return err
		}
	}
	c.Set(api.HeaderProvider, cmp.Or(reply.Provider, question.Provider))
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	return c.Status(reply.StatusCode).Send(reply.Body)
}
