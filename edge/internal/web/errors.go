package web

import (
	"errors"
	"log/slog"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// HeaderShouldRetry overrides what the official SDKs make of a status.
const HeaderShouldRetry = "X-Should-Retry"

var (
	// ErrHungUp ends a handler whose client has left. Nobody receives its status, but the metrics count it.
	ErrHungUp = api.Code{Name: "client_closed_request", Status: 499}.Refuse("the client closed the connection")
	// ErrShuttingDown sends a client to another edge.
	ErrShuttingDown = api.ShuttingDown.Refuse("this edge is stopping; try again")
)

// Errors is the one place where an error becomes a reply.
type Errors struct {
	Log     *slog.Logger
	Metrics *metrics.Set
}

// Reply sends err in the error format of the route's API.
func (e Errors) Reply(c *fiber.Ctx, err error) error {
	refusal := jobs.Explain(err)
	if unreadable, ok := errors.AsType[*fiber.Error](err); ok { // its message may quote the request, so it is not passed on
		refusal = api.Code{Name: api.InvalidRequest.Name, Status: unreadable.Code}.Refuse("the request is not valid HTTP, or its head is above %d bytes", MaxHead)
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
		c.Set(HeaderShouldRetry, "false")
	}
	shape := wire.Chat
	if strings.HasPrefix(c.Path(), string(wire.Messages)) || c.Get("Anthropic-Version") != "" && strings.HasPrefix(c.Path(), "/v1/models") {
		shape = wire.Messages
	}
	c.Set(fiber.HeaderContentType, fiber.MIMEApplicationJSON)
	return c.Status(refusal.Code.Status).Send(wire.ErrorBody(shape, refusal.Code.Status, refusal.Code.Name, refusal.Message, refusal.Param))
}
