package edge

import (
	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/console"
	"github.com/sluice-llm/sluice/internal/api"
)

// pageRoutes serve the console and the API's description.
func (e *Edge) pageRoutes() []route {
	return []route{
		{fiber.MethodGet, "/", anyone, sendConsoleFile},
		{fiber.MethodGet, "/console/:file", anyone, sendConsoleFile},
		{fiber.MethodPost, "/console/chart", adminKey, drawChart},
		{fiber.MethodGet, "/openapi.json", anyone, sendOpenAPI},
	}
}

func sendConsoleFile(c *fiber.Ctx, _ caller) error {
	content, contentType, found := console.File(c.Params("file", console.Index))
	if !found {
		return api.NotFound.Refuse("the console has no such file; it starts at /")
	}
	return sendToBrowser(c, contentType, content)
}

func drawChart(c *fiber.Ctx, _ caller) error {
	var chart console.Chart
	if err := readJSON(c, &chart); err != nil {
		return err
	}
	svg, err := chart.SVG()
	if err != nil {
		return err
	}
	return sendToBrowser(c, "image/svg+xml", svg)
}

func sendToBrowser(c *fiber.Ctx, contentType string, content []byte) error {
	c.Set(fiber.HeaderContentType, contentType)
	c.Set(fiber.HeaderContentSecurityPolicy, console.Policy)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(fiber.HeaderReferrerPolicy, "same-origin")
	c.Set(fiber.HeaderCacheControl, "no-cache") // so that an upgrade never mixes old scripts with new
	return c.Send(content)
}
