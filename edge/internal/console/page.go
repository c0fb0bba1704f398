// Package console holds the operator's page and draws its charts. The page is a client of the JSON API
// like any other: its files hold no data, and its scripts send the admin key as a header.
package console

import (
	"embed"
	"path"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
)

// policy is the page's Content-Security-Policy. It runs only its own files, talks only to its own edge,
// cannot be framed, and has no way to turn a string into markup.
const policy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'"

//go:embed page
var files embed.FS

// contentTypes replaces package mime, which asks the system. Windows may call a script text/plain, and
// a browser then refuses to run it.
var contentTypes = map[string]string{
	".html": "text/html; charset=utf-8",
	".css":  "text/css; charset=utf-8",
	".js":   "text/javascript; charset=utf-8",
	".svg":  "image/svg+xml",
}

// SendFile serves one of the page's files.
func SendFile(c *web.Ctx) error {
	name := c.Params("file", "index.html")
	content, err := files.ReadFile("page/" + name)
	if err != nil {
		return api.NotFound.Refuse("the console has no such file; it starts at /")
	}
	return SendToBrowser(c, contentTypes[path.Ext(name)], content)
}

// DrawChart answers with the chart in the body, as SVG.
func DrawChart(c *web.Ctx) error {
	var chart Chart
	if err := c.ReadJSON(&chart); err != nil {
		return err
	}
	svg, err := chart.SVG()
	if err != nil {
		return err
	}
	return SendToBrowser(c, "image/svg+xml", svg)
}

// SendToBrowser sends content under the page's security policy.
func SendToBrowser(c *web.Ctx, contentType string, content []byte) error {
	c.Set(fiber.HeaderContentType, contentType)
	c.Set(fiber.HeaderContentSecurityPolicy, policy)
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	c.Set(fiber.HeaderReferrerPolicy, "same-origin")
	c.Set(fiber.HeaderCacheControl, "no-cache") // so that an upgrade never mixes old scripts with new
	return c.Send(content)
}
