// Package web holds what all of the edge's handlers share: a request's context, the reading of its
// body and parameters, and the replies for errors and lists.
package web

import (
	"cmp"
	"context"
	"errors"
	"iter"
	"net/url"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
)

// Ctx is one request and its reply.
type Ctx struct {
	*fiber.Ctx
	// Config was in force when the request began. A reload does not change it.
	Config *config.Config
	// Stopping is set if the edge had begun to stop by then, and so takes no new work.
	Stopping bool
	// Memory is where the request claims room for its bodies, in the name of Tenant. It stops waiting for room
	// when Accepting ends.
	Memory    *memory.Budget
	Tenant    string
	Accepting context.Context

	bodyRead bool
	// endWatch is set by WhileConnected. It reports whether the client has left.
	endWatch func() bool
	// reading is the room for the request's body, and answering that for the reply's. Either may be nil.
	reading, answering *memory.Claim
	answerBytes        int64
}

// Conn is the client's connection.
func (c *Ctx) Conn() *hangup.Conn { return c.Context().Conn().(*hangup.Conn) }

// WhileConnected returns a context that ends when the client leaves, for a scan that nobody else wants. A handler
// calls it at most once, after it has read the body.
func (c *Ctx) WhileConnected(parent context.Context) context.Context {
	ctx, cancel := context.WithCancelCause(parent)
	gone, stop := c.Conn().Watch()
	go func() {
		select {
		case <-gone:
			cancel(ErrHungUp)
		case <-ctx.Done():
		}
	}()
	c.endWatch = func() bool {
		stop()
		cancel(nil)
		return errors.Is(context.Cause(ctx), ErrHungUp)
	}
	return ctx
}

// EndWatch ends what WhileConnected began. It returns the handler's error, or ErrHungUp if that was the cause.
func (c *Ctx) EndWatch(err error) error {
	if c.endWatch == nil {
		return err
	}
	left := c.endWatch()
	if left && err != nil {
		return ErrHungUp
	}
	return err
}

// Segment is a parameter of the path, unescaped.
func (c *Ctx) Segment(name string) string {
	text, err := url.PathUnescape(c.Params(name))
	if err != nil {
		return c.Params(name)
	}
	return text
}

// JSONOrError answers with the value, unless getting it failed.
func (c *Ctx) JSONOrError(value any, err error) error {
	if err != nil {
		return err
	}
	return c.JSON(value)
}

// SendPage answers with a list in OpenAI's form. An item for which view returns no id is left out.
func SendPage[Stored, Shown any](c *Ctx, scan iter.Seq2[Stored, error], limit int, view func(Stored) (string, Shown, error)) error {
	page := api.Page[Shown]{Object: "list", Data: []Shown{}}
	for item, err := range scan {
		if err != nil {
			return err
		}
		id, shown, err := view(item)
		if err != nil {
			return err
		} else if id == "" {
			continue
		}
		if len(page.Data) == limit {
			page.HasMore = true
			break
		}
		page.Data = append(page.Data, shown)
		page.FirstID, page.LastID = cmp.Or(page.FirstID, &id), &id
	}
	return c.JSON(page)
}

// ErrBadAfter refuses a list's cursor.
var ErrBadAfter = api.InvalidCursor.Refuse("after must be the last_id of the page before").About("after")

// AsBadAfter blames the cursor for an item that was not found.
func AsBadAfter(err, notFound error) error {
	if errors.Is(err, notFound) {
		return ErrBadAfter
	}
	return err
}
