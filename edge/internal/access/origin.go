package access

import (
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
)

var exposedHeaders = strings.Join([]string{
	api.HeaderJobID, api.HeaderProvider, api.HeaderModel, api.HeaderAttempts, api.HeaderQueueMS, api.HeaderDropped,
	fiber.HeaderRetryAfter, web.HeaderShouldRetry,
}, ", ")

// checkOrigin lets pages of the listed origins read replies. Any page that the user has open can reach an
// edge without keys, so such an edge refuses other origins. It also refuses host names other than
// localhost, since someone else's DNS could point those at this machine.
func checkOrigin(c *web.Ctx, keyless bool) error {
	origin := c.Get(fiber.HeaderOrigin)
	if len(c.Config.CORS.Origins) > 0 {
		c.Vary(fiber.HeaderOrigin)
	}
	if listsOrigin(c.Config, origin, keyless) {
		c.Set(fiber.HeaderAccessControlAllowOrigin, origin)
		c.Set(fiber.HeaderAccessControlExposeHeaders, exposedHeaders)
		origin = ""
	}
	if !keyless {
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

func listsOrigin(cfg *config.Config, origin string, keyless bool) bool {
	listed := cfg.CORS.Origins
	return origin != "" && (slices.Contains(listed, origin) || slices.Contains(listed, "*") && !keyless)
}

func isLoopback(host string) bool {
	name := (&url.URL{Host: host}).Hostname()
	if address, err := netip.ParseAddr(name); err == nil {
		return address.IsLoopback()
	}
	return strings.EqualFold(name, "localhost")
}

// Preflight answers a browser that asks whether a page of another origin may send a request.
func Preflight(c *web.Ctx, who Caller) error {
	if !listsOrigin(c.Config, c.Get(fiber.HeaderOrigin), who.Keyless) {
		return api.ForbiddenOrigin.Refuse("cors.origins does not list this origin")
	}
	c.Set(fiber.HeaderAccessControlAllowMethods, "GET, POST, PUT, DELETE")
	c.Set(fiber.HeaderAccessControlAllowHeaders, c.Get(fiber.HeaderAccessControlRequestHeaders))
	c.Set(fiber.HeaderAccessControlMaxAge, "600")
	return c.SendStatus(fiber.StatusNoContent)
}
