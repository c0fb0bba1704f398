// Package edge is Sluice's HTTP API. It admits jobs, waits for them and relays their answers.
// This package only connects the parts under internal; routes.go lists every route with who may use it.
package edge

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"
	"github.com/valyala/fasthttp"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/admin"
	"github.com/sluice-llm/sluice/edge/internal/batches"
	"github.com/sluice-llm/sluice/edge/internal/calls"
	"github.com/sluice-llm/sluice/edge/internal/cluster"
	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/edge/internal/kept"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/role"
)

const idleTimeout = 2 * time.Minute

// Reports answers questions about usage. If it also has the ledger's Call and Calls, the edge serves call records.
type Reports interface {
	Report(context.Context, api.UsageQuery) ([]api.UsageRow, error)
}

// Edge is the edge role of one process.
type Edge struct {
	role.Env
	stages     *role.Stages
	background sync.WaitGroup
	app        *fiber.App
	errors     web.Errors

	keys    *access.Keyring
	waiters *waiters.Set
	cluster *cluster.View
	models  *config.Derived[calls.Listings]
	hub     *held.Hub

	calls      *calls.Handlers
	kept       *kept.Handlers
	batches    *batches.Handlers
	admin      *admin.Handlers
	operations http.Handler
}

// Start serves the API on the listener until Stop. operations answers /healthz, /readyz and /metrics.
// reports is nil for an edge that cannot reach the ledger. After an error, Start can be called again.
func Start(env role.Env, listener net.Listener, operations http.Handler, reports Reports) (*Edge, error) {
	e := &Edge{Env: env, stages: role.NewStages(), errors: web.Errors{Log: env.Log, Metrics: env.Metrics}, operations: operations}
	if err := e.subscribe(e.stages.Running); err != nil {
		e.stages.End()
		return nil, err
	}
	// A metric can be registered only once, so this comes after every step that can fail.
	env.Metrics.Gauge("sluice_waiters", "Long-polls and readers of kept jobs on this edge.", e.waiters.Count)
	env.Metrics.Registry.MustRegister(cluster.Collector{View: e.cluster, Settings: env.Settings, Running: e.stages.Running})
	env.Metrics.Registry.MustRegister(cluster.TenantCollector{View: e.cluster, Running: e.stages.Running})
	go env.Jobs.Storage.KeepCount(e.stages.Running, env.Log)
	e.makeHandlers(reports)
	e.app = e.newServer()
	e.mountRoutes()

	serving := make(chan struct{})
	e.app.Hooks().OnListen(func(fiber.ListenData) error { close(serving); return nil })
	e.background.Go(func() {
		if err := e.app.Listener(hangup.Listener(listener)); err != nil {
			env.Log.Error("the edge stopped serving", "error", err)
		}
	})
	<-serving
	e.background.Go(func() { env.Bus.FollowIntake(e.stages.Accepting, e.kept.AdmitFromIntake) })
	return e, nil
}

// subscribe starts the parts that follow NATS or the configuration until ctx ends.
func (e *Edge) subscribe(ctx context.Context) (err error) {
	e.keys, err = access.WatchKeys(ctx, e.Settings, e.Bus)
	if err != nil {
		return err
	}
	e.models, err = config.Derive(ctx, e.Settings, calls.NewListings)
	if err != nil {
		return err
	}
	e.waiters, err = waiters.Watch(ctx, e.Bus)
	if err != nil {
		return err
	}
	controls, err := e.Bus.WatchControls(ctx, nil, nil)
	if err != nil {
		return err
	}
	roster, err := e.Bus.NewRoster()
	if err != nil {
		return err
	}
	context.AfterFunc(ctx, roster.Close)
	e.Jobs.FollowWorkers(roster)
	go roster.Poll(ctx) // otherwise a pause in the first second would not wait for every worker
	e.cluster = &cluster.View{Bus: e.Bus, Controls: controls, Roster: roster, Processes: e.Processes, Plans: e.Jobs.Plans}
	// The hub is last, since it registers a metric and does not end with ctx.
	e.hub, err = held.NewHub(e.Env)
	return err
}

func (e *Edge) makeHandlers(reports Reports) {
	e.kept = &kept.Handlers{
		Stages: e.stages, Bus: e.Bus, Jobs: e.Jobs, Tracer: e.Tracer, Waiters: e.waiters, Roster: e.cluster.Roster,
		Token: e.keys.Token, Forecast: e.cluster.Forecast,
	}
	e.calls = &calls.Handlers{Stages: e.stages, Bus: e.Bus, Jobs: e.Jobs, Tracer: e.Tracer, Hub: e.hub, Models: e.models, Follow: e.kept.Follow}
	e.batches = &batches.Handlers{Stages: e.stages, Bus: e.Bus, Jobs: e.Jobs}
	e.admin = &admin.Handlers{Stages: e.stages, Bus: e.Bus, Jobs: e.Jobs, Log: e.Log, Keys: e.keys, Cluster: e.cluster, Reports: reports}
	e.admin.Records, _ = reports.(admin.Records)
}

func (e *Edge) newServer() *fiber.App {
	app := fiber.New(fiber.Config{
		DisableStartupMessage: true,
		ErrorHandler:          e.errors.Reply,
		// Without this, a string from a request changes under a job that outlives its handler.
		Immutable: true,
		// Handlers read bodies through web.Ctx, up to the limit in their request's configuration.
		StreamRequestBody: true, DisablePreParseMultipartForm: true,
		CaseSensitive:  true,
		ReadBufferSize: web.MaxHead,
		ReadTimeout:    web.ReadTimeout, IdleTimeout: idleTimeout,
	})
	app.Server().CloseOnShutdown = true
	// The write timeout is set for each request, so that it follows a reload.
	app.Server().HeaderReceived = func(*fasthttp.RequestHeader) fasthttp.RequestConfig {
		return fasthttp.RequestConfig{WriteTimeout: e.Settings.Current().Timeouts.Silence}
	}
	return app
}

// Stop admits nothing more, releases the long-polls so that they come back elsewhere, and lets held
// calls finish until the grace period ends.
func (e *Edge) Stop(grace context.Context) {
	e.stages.BeginStop(grace, func() { e.hub.EndAll(web.ErrShuttingDown) })
	e.waiters.WakeAll(e.stages.Running, 0)
	if err := e.app.ShutdownWithContext(e.stages.Running); err != nil {
		e.Log.Warn("some connections were still open when the edge stopped")
	}
	booking, cancel := context.WithTimeout(e.stages.Running, role.WindDown)
	defer cancel()
	e.hub.Close(booking)
	e.stages.End()
	e.background.Wait()
}
