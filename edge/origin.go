package edge

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
)

var exposedHeaders = strings.Join([]string{
	api.HeaderJobID, api.HeaderProvider, api.HeaderModel, api.HeaderAttempts, api.HeaderQueueMS, fiber.HeaderRetryAfter, headerShouldRetry,
}, ", ")

// checkOrigin lets the listed origins' pages read replies. An edge without keys has nothing else to tell
// its user from a web page that they have open, so it refuses every other origin, and every host name
// that someone else's DNS could point at this machine.
func (e *Edge) checkOrigin(c *fiber.Ctx) error {
	origin := c.Get(fiber.HeaderOrigin)
	if len(e.Settings.Current().CORS.Origins) > 0 {
		c.Vary(fiber.HeaderOrigin)
	}
	if e.listsOrigin(origin) {
		c.Set(fiber.HeaderAccessControlAllowOrigin, origin)
		c.Set(fiber.HeaderAccessControlExposeHeaders, exposedHeaders)
		origin = ""
	}
	if !e.keys.open() {
		return nil
	}
	host := string(c.Request().Host())
	if !isLoopback(host) {
		return api.ForbiddenOrigin.Refuse("an edge without keys answers only as localhost; configure keys to serve other names")
	}
	if origin != "" && origin != "http://"+host {
		return api.ForbiddenOrigin.Refuse("an edge without keys serves no page of another origin, unless cors.origins lists it")
	}
	return nil
}

func (e *Edge) listsOrigin(origin string) bool {
	listed := e.Settings.Current().CORS.Origins
	return origin != "" && (slices.Contains(listed, origin) || slices.Contains(listed, "*") && !e.keys.open())
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

func (e *Edge) preflight(c *fiber.Ctx) error {
	if !e.listsOrigin(c.Get(fiber.HeaderOrigin)) {
		return api.ForbiddenOrigin.Refuse("cors.origins does not list this origin")
	}
	c.Set(fiber.HeaderAccessControlAllowMethods, "GET, POST, PUT, DELETE")
	c.Set(fiber.HeaderAccessControlAllowHeaders, c.Get(fiber.HeaderAccessControlRequestHeaders))
	c.Set(fiber.HeaderAccessControlMaxAge, "600")
	return c.SendStatus(fiber.StatusNoContent)
}
