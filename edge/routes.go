package edge

import (
	"strconv"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"github.com/gofiber/fiber/v2/middleware/recover"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// access is who may use a route.
type access int

const (
	// anyone needs no key.
	anyone access = iota
	// tokenOrKey also takes the token of the job in the path.
	tokenOrKey
	// anyKey shows a key its own tenants.
	anyKey
	adminKey
)

// handler serves a request whose caller is known.
type handler func(*fiber.Ctx, caller) error

type route struct {
	method, path string
	access       access
	handle       handler
}

func (e *Edge) routes() []route {
	const get, post, put, remove = fiber.MethodGet, fiber.MethodPost, fiber.MethodPut, fiber.MethodDelete
	operations := plain(adaptor.HTTPHandler(e.operations))
	return append([]route{
		{post, string(wire.Chat), anyKey, e.call(wire.Chat)},
		{post, string(wire.Completions), anyKey, e.call(wire.Completions)},
		{post, string(wire.Embeddings), anyKey, e.call(wire.Embeddings)},
		{post, string(wire.Responses), anyKey, e.call(wire.Responses)},
		{post, string(wire.Messages), anyKey, e.call(wire.Messages)},
		{post, string(wire.CountTokens), anyKey, e.countTokens},
		{get, "/v1/models", anyKey, e.listModels},
		{get, "/v1/models/+", anyKey, e.getModel},

		{post, "/v1/jobs", anyKey, e.submitJob},
		{get, "/v1/jobs", anyKey, e.listJobs},
		{post, "/v1/jobs/cancel", anyKey, e.cancelJobs},
		{post, "/v1/jobs/retry", anyKey, e.retryJobs},
		{get, "/v1/jobs/:id", tokenOrKey, e.getJob},
		{remove, "/v1/jobs/:id", anyKey, e.eraseJob},
		{get, "/v1/jobs/:id/result", tokenOrKey, e.getResult},
		{get, "/v1/jobs/:id/wait", tokenOrKey, e.waitForJob},
		{get, "/v1/jobs/:id/stream", tokenOrKey, e.streamJob},
		{put, "/v1/jobs/:id/inputs/:name", tokenOrKey, e.putInput},
		{get, "/v1/jobs/:id/inputs/:name", tokenOrKey, e.getInput},
		{post, "/v1/jobs/:id/cancel", anyKey, e.cancelJob},
		{post, "/v1/jobs/:id/retry", anyKey, e.retryJob},
		{get, "/v1/events", anyKey, e.feed},

		{post, "/v1/files", anyKey, e.uploadFile},
		{get, "/v1/files", anyKey, e.listFiles},
		{get, "/v1/files/:id", anyKey, e.getFile},
		{remove, "/v1/files/:id", anyKey, e.deleteFile},
		{get, "/v1/files/:id/content", anyKey, e.getFileContent},
		{post, "/v1/batches", anyKey, e.createBatch},
		{get, "/v1/batches", anyKey, e.listBatches},
		{get, "/v1/batches/:id", anyKey, e.getBatch},
		{post, "/v1/batches/:id/cancel", anyKey, e.cancelBatch},

		{get, "/v1/usage", anyKey, e.usage},
		{get, "/v1/tenants/:tenant", anyKey, e.getTenant},
		{put, "/v1/tenants/:tenant", adminKey, e.putTenant},
		{get, "/v1/status", adminKey, e.getStatus},
		{put, "/v1/limits", adminKey, e.putLimits},
		{post, "/v1/pause", adminKey, e.pause},
		{post, "/v1/resume", adminKey, e.resume},
		{get, "/v1/keys", adminKey, e.listKeys},
		{post, "/v1/keys", adminKey, e.createKey},
		{remove, "/v1/keys/:id", adminKey, e.revokeKey},

		{get, "/healthz", anyone, operations},
		{get, "/readyz", anyone, operations},
		{get, "/metrics", anyone, operations},
	}, e.pageRoutes()...)
}

func plain(handle fiber.Handler) handler {
	return func(c *fiber.Ctx, _ caller) error { return handle(c) }
}

func (e *Edge) mountRoutes() {
	e.app.Use(recover.New(recover.Config{EnableStackTrace: true}))
	for _, r := range e.routes() {
		e.app.Add(r.method, r.path, e.serve(r))
	}
	e.app.Use(e.serve(route{path: "unknown", handle: e.noSuchRoute}))
}

// serve is what every request goes through.
func (e *Edge) serve(r route) fiber.Handler {
	return func(c *fiber.Ctx) error {
		who, err := caller{}, e.checkOrigin(c)
		if err == nil {
			who, err = e.authenticate(c, r.access)
		}
		if err == nil {
			err = r.handle(c, who)
		}
		if err != nil {
			err = e.replyWithError(c, err)
		}
		skipUnreadBody(c)
		e.Metrics.Requests.WithLabelValues(r.path, strconv.Itoa(c.Response().StatusCode())).Inc()
		return err
	}
}

func (e *Edge) noSuchRoute(c *fiber.Ctx, _ caller) error {
	if c.Method() == fiber.MethodOptions {
		return e.preflight(c)
	}
	for _, r := range e.routes() {
		if fiber.RoutePatternMatch(c.Path(), r.path) && r.method != c.Method() {
			c.Append(fiber.HeaderAllow, r.method)
		}
	}
	if allowed := c.GetRespHeader(fiber.HeaderAllow); allowed != "" {
		return api.BadMethod.Refuse("%.200s takes %s", c.Path(), allowed)
	}
	return api.NotFound.Refuse("there is no route %s %.200q; the API is under /v1", c.Method(), c.Path())
}
