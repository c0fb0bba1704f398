package relay

import (
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const keepAliveEvery = 10 * time.Second

// keepAliveFor returns what a quiet stream sends. Every client skips a comment, but Codex's idle timer counts only
// events. It ignores one of an unknown type, on which some SDKs fail, so only Codex gets that.
func keepAliveFor(c *web.Ctx, endpoint wire.Endpoint) string {
	isCodex := strings.HasPrefix(c.Get("Originator"), "codex") || strings.HasPrefix(strings.ToLower(c.Get(fiber.HeaderUserAgent)), "codex")
	if endpoint == wire.Responses && isCodex {
		return "event: keepalive\ndata: {\"type\":\"keepalive\"}\n\n"
	}
	return ": keep-alive\n\n"
}
