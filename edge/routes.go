package edge

import (
	"strconv"

	"github.com/gofiber/fiber/v2"
	"github.com/gofiber/fiber/v2/middleware/adaptor"
	"github.com/gofiber/fiber/v2/middleware/recover"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/console"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

type route struct {
	method, path string
	access       access.Level
	handle       access.Handler
}

func (e *Edge) routes() []route {
	const get, post, put, remove = fiber.MethodGet, fiber.MethodPost, fiber.MethodPut, fiber.MethodDelete
	probes := adaptor.HTTPHandler(e.operations)
	operations := func(c *web.Ctx, _ access.Caller) error { return probes(c.Ctx) }
	return []route{
		{post, string(wire.Chat), access.AnyKey, e.calls.Call(wire.Chat)},
		{post, string(wire.Completions), access.AnyKey, e.calls.Call(wire.Completions)},
		{post, string(wire.Embeddings), access.AnyKey, e.calls.Call(wire.Embeddings)},
		{post, string(wire.Responses), access.AnyKey, e.calls.Call(wire.Responses)},
		{post, string(wire.Messages), access.AnyKey, e.calls.Call(wire.Messages)},
		{post, string(wire.Compact), access.AnyKey, e.calls.Call(wire.Compact)},
		{post, string(wire.CountTokens), access.AnyKey, e.calls.CountTokens(wire.CountTokens)},
		{post, string(wire.InputTokens), access.AnyKey, e.calls.CountTokens(wire.InputTokens)},
		{get, "/v1/responses/:id", access.AnyKey, e.calls.Stored("")},
		{remove, "/v1/responses/:id", access.AnyKey, e.calls.Stored("")},
		{get, "/v1/responses/:id/input_items", access.AnyKey, e.calls.Stored("/input_items")},
		{get, "/v1/models", access.AnyKey, e.calls.ListModels},
		{get, "/v1/models/+", access.AnyKey, e.calls.GetModel},

		{post, "/v1/jobs", access.AnyKey, e.kept.SubmitJob},
		{get, "/v1/jobs", access.AnyKey, e.kept.ListJobs},
		{post, "/v1/jobs/cancel", access.AnyKey, e.kept.CancelJobs},
		{post, "/v1/jobs/retry", access.AnyKey, e.kept.RetryJobs},
		{get, "/v1/jobs/:id", access.TokenOrKey, e.kept.GetJob},
		{remove, "/v1/jobs/:id", access.AnyKey, e.kept.EraseJob},
		{get, "/v1/jobs/:id/result", access.TokenOrKey, e.kept.GetResult},
		{get, "/v1/jobs/:id/wait", access.TokenOrKey, e.kept.WaitForJob},
		{get, "/v1/jobs/:id/stream", access.TokenOrKey, e.kept.StreamJob},
		{put, "/v1/jobs/:id/inputs/:name", access.TokenOrKey, e.kept.PutInput},
		{get, "/v1/jobs/:id/inputs/:name", access.TokenOrKey, e.kept.GetInput},
		{post, "/v1/jobs/:id/cancel", access.AnyKey, e.kept.CancelJob},
		{post, "/v1/jobs/:id/retry", access.AnyKey, e.kept.RetryJob},
		{get, "/v1/events", access.AnyKey, e.kept.Feed},

		{post, "/v1/files", access.AnyKey, e.batches.UploadFile},
		{get, "/v1/files", access.AnyKey, e.batches.ListFiles},
		{get, "/v1/files/:id", access.AnyKey, e.batches.GetFile},
		{remove, "/v1/files/:id", access.AnyKey, e.batches.DeleteFile},
		{get, "/v1/files/:id/content", access.AnyKey, e.batches.GetFileContent},
		{post, "/v1/batches", access.AnyKey, e.batches.CreateBatch},
		{get, "/v1/batches", access.AnyKey, e.batches.ListBatches},
		{get, "/v1/batches/:id", access.AnyKey, e.batches.GetBatch},
		{post, "/v1/batches/:id/cancel", access.AnyKey, e.batches.CancelBatch},

		{get, "/v1/usage", access.AnyKey, e.admin.Usage},
		{get, "/v1/calls", access.AnyKey, e.admin.ListCalls},
		{get, "/v1/calls/:id", access.AnyKey, e.admin.GetCall},
		{get, "/v1/tenants", access.AdminKey, e.admin.ListTenants},
		{get, "/v1/tenants/:tenant", access.AnyKey, e.admin.GetTenant},
		{put, "/v1/tenants/:tenant", access.AdminKey, e.admin.PutTenant},
		{get, "/v1/status", access.AdminKey, e.admin.GetStatus},
		{get, "/v1/prices", access.AdminKey, e.admin.GetPrices(e.ProcessID)},
		{put, "/v1/limits", access.AdminKey, e.admin.PutLimits},
		{post, "/v1/pause", access.AdminKey, e.admin.Pause},
		{post, "/v1/resume", access.AdminKey, e.admin.Resume},
		{post, "/v1/probe", access.AdminKey, e.admin.Probe},
		{get, "/v1/keys", access.AdminKey, e.admin.ListKeys},
		{post, "/v1/keys", access.AdminKey, e.admin.CreateKey},
		{remove, "/v1/keys/:id", access.AdminKey, e.admin.RevokeKey},

		{get, "/healthz", access.Anyone, operations},
		{get, "/readyz", access.Anyone, operations},
		{get, "/metrics", access.Anyone, operations},

		{get, "/", access.Anyone, forAnyCaller(console.SendFile)},
		{get, "/console/:file", access.Anyone, forAnyCaller(console.SendFile)},
		{post, "/console/chart", access.AdminKey, forAnyCaller(console.DrawChart)},
		{get, "/openapi.json", access.Anyone, forAnyCaller(sendOpenAPI)},
	}
}

func forAnyCaller(handle func(*web.Ctx) error) access.Handler {
	return func(c *web.Ctx, _ access.Caller) error { return handle(c) }
}

func (e *Edge) mountRoutes() {
	e.app.Use(recover.New(recover.Config{EnableStackTrace: true}))
	for _, r := range e.routes() {
		e.app.Add(r.method, r.path, e.serve(r))
	}
	e.app.Use(e.serve(route{path: "unknown", handle: e.noSuchRoute}))
}

// serve is what every request goes through. It fixes the configuration that the request will use.
func (e *Edge) serve(r route) fiber.Handler {
	return func(request *fiber.Ctx) error {
		policy := e.keys.Policy()
		c := &web.Ctx{Ctx: request, Config: policy.Config, Stopping: e.stages.Accepting.Err() != nil, Memory: e.Memory, Accepting: e.stages.Accepting}
		defer c.Finish()
		who, err := policy.Check(c, r.access)
		if err == nil {
			c.Tenant = who.Tenant()
			err = c.EndWatch(r.handle(c, who))
		}
		if err != nil {
			err = e.errors.Reply(request, err)
		}
		c.SkipUnreadBody()
		e.Metrics.Requests.WithLabelValues(r.path, strconv.Itoa(c.Response().StatusCode())).Inc()
		return err
	}
}

func (e *Edge) noSuchRoute(c *web.Ctx, who access.Caller) error {
	if c.Method() == fiber.MethodOptions {
		return access.Preflight(c, who)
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
