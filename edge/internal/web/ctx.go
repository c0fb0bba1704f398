// Package web holds what all of the edge's handlers share: a request's context, the reading of its
// body and parameters, and the replies for errors and lists.
package web

import (
	"net/url"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/internal/config"
)

// Ctx is one request and its reply.
type Ctx struct {
	*fiber.Ctx
	// Config was in force when the request began. A reload does not change it.
	Config *config.Config
	// Stopping is set if the edge had begun to stop by then, and so takes no new work.
	Stopping bool

	bodyRead bool
}

// Conn is the client's connection.
func (c *Ctx) Conn() *hangup.Conn { return c.Context().Conn().(*hangup.Conn) }

// Segment is a parameter of the path, unescaped.
func (c *Ctx) Segment(name string) string {
	text, err := url.PathUnescape(c.Params(name))
	if err != nil {
		return c.Params(name)
	}
	return text
}
