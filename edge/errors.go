package edge

import (
	"errors"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// headerShouldRetry overrides what the official SDKs make of a status.
const headerShouldRetry = "X-Should-Retry"

// errHungUp ends a handler whose client has left. Its status is only counted.
var errHungUp = api.Code{Name: "client_closed_request", Status: 499}.Refuse("the client closed the connection")

// replyWithError is the one place where an error becomes a reply, in the shape of the route's API.
func (e *Edge) replyWithError(c *fiber.Ctx, err error) error {
	refusal := jobs.Explain(err)
	if early, ok := errors.AsType[*fiber.Error](err); ok { // the request could not be read, and may be quoted
		refusal = api.Code{Name: api.InvalidRequest.Name, Status: early.Code}.Refuse("the request is not valid HTTP, or its head is above %d bytes", maxHead)
	} else if refusal.Code == api.Internal {
		e.Log.Error("a request failed", "route", c.Route().Path, "error", err)
	}
	e.Metrics.Refusals.WithLabelValues(refusal.Code.Name).Inc()
	switch refusal.Code.Status {
	case fiber.StatusTooManyRequests, fiber.StatusServiceUnavailable:
		c.Set(fiber.HeaderRetryAfter, "1")
	case fiber.StatusUnauthorized:
		c.Set(fiber.HeaderWWWAuthenticate, "Bearer")
	case fiber.StatusConflict:
		c.Set(headerShouldRetry, "false")
	}
	shape := wire.Chat
	if strings.HasPrefix(c.Path(), string(wire.Messages)) || c.Get("Anthropic-Version") != "" && strings.HasPrefix(c.Path(), "/v1/models") {
		shape = wire.Messages
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	return c.Status(refusal.Code.Status).Send(wire.ErrorBody(shape, refusal.Code.Status, refusal.Code.Name, refusal.Message, refusal.Param))
}

// failureOf is the error for a job that ended without a reply that can be passed on.
func failureOf(ending *subjects.Ending) *api.Refusal {
	if ending.Error == nil {
		return errErased
	}
	code, own := api.CodeNamed(ending.Error.Code)
	switch {
	case own:
	case ending.ProviderStatus >= fiber.StatusBadRequest:
		code = api.Code{Name: ending.Error.Code, Status: ending.ProviderStatus}
	case ending.Error.Code == "provider_timeout":
		code = api.Code{Name: ending.Error.Code, Status: fiber.StatusGatewayTimeout}
	default:
		code = api.Code{Name: ending.Error.Code, Status: fiber.StatusBadGateway}
	}
	return code.Refuse("%s", ending.Error.Message)
}

var errErased = api.NoResult.Refuse("the job's answer was erased")

// isFinal reports whether Sluice has done all the retrying that a job deserves, so that an SDK's own
// would only multiply it. Where the trouble was Sluice's, another try may well work.
func isFinal(ending *subjects.Ending) bool {
	if ending.Error == nil {
		return false
	}
	switch code, _ := api.CodeNamed(ending.Error.Code); code {
	case api.QueueFull, api.TenantQueueFull, api.NATSUnavailable, api.StorageFull, api.ShuttingDown:
		return false
	default:
		return true
	}
}
