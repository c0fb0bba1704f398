// Package edge is Sluice's HTTP API. It admits jobs, waits for them and relays their answers.
// routes.go lists every route with who may use it.
package edge

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/hangup"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// readPatience is how long a client may take over a request's head, or pause within its body.
	readPatience = time.Minute
	idleTimeout  = 2 * time.Minute
	maxHead      = 8 << 10
	// lastReplies is how long a stopping edge has, past its grace period, to send errors and book.
	lastReplies = 3 * time.Second
)

// Reports answers questions about usage.
type Reports interface {
	Report(context.Context, api.UsageQuery) ([]api.UsageRow, error)
}

// Edge is the edge role of one process.
type Edge struct {
	role.Env
	// reports is nil for an edge that has no way to the ledger.
	reports    Reports
	operations http.Handler
	app        *fiber.App

	hub      *held.Hub
	keys     *keyring
	waiters  *waiters
	lookout  lookout
	controls *subjects.ControlsWatch
	roster   *subjects.Roster
	models   modelCache
	census   censusCache

	// admitting ends when the edge begins to stop, holding when its grace period is over,
	// and living when it has stopped.
	admitting, holding, living             context.Context
	stopAdmitting, stopHolding, stopLiving context.CancelFunc
	background                             sync.WaitGroup
}

// Start serves the API on the listener until Stop. operations answers /healthz, /readyz and /metrics.
func Start(env role.Env, listener net.Listener, operations http.Handler, reports Reports) (*Edge, error) {
	e := &Edge{Env: env, reports: reports, operations: operations, lookout: newLookout()}
	e.living, e.stopLiving = context.WithCancel(context.Background())
	e.holding, e.stopHolding = context.WithCancel(e.living)
	e.admitting, e.stopAdmitting = context.WithCancel(e.holding)
	if err := e.subscribe(); err != nil {
		e.stopLiving()
		return nil, err
	}
	e.app = fiber.New(fiber.Config{
		DisableStartupMessage: true,
		ErrorHandler:          e.replyWithError,
		// Without this, a string from a request changes under a job that outlives its handler.
		Immutable: true,
		// Bodies are read by the handlers, each up to its own limit.
		StreamRequestBody: true, DisablePreParseMultipartForm: true,
		CaseSensitive:  true,
		ReadBufferSize: maxHead,
		ReadTimeout:    readPatience, IdleTimeout: idleTimeout, WriteTimeout: env.Settings.Current().Timeouts.Silence,
	})
	e.app.Server().CloseOnShutdown = true
	e.mountRoutes()
	env.Metrics.Registry.MustRegister(statusCollector{e})

	serving := make(chan struct{})
	e.app.Hooks().OnListen(func(fiber.ListenData) error { close(serving); return nil })
	e.background.Go(func() {
		if err := e.app.Listener(hangup.Listener(listener)); err != nil {
			env.Log.Error("the edge stopped serving", "error", err)
		}
	})
	<-serving
	e.background.Go(func() { env.Bus.FollowIntake(e.admitting, e.admitFromIntake) })
	return e, nil
}

func (e *Edge) subscribe() (err error) {
	if e.keys, err = watchKeys(e.living, e.Settings.Current(), e.Bus); err != nil {
		return err
	}
	if e.waiters, err = watchOutcomes(e.living, e.Env); err != nil {
		return err
	}
	if e.controls, err = e.Bus.WatchControls(e.living, nil, nil); err != nil {
		return err
	}
	if e.roster, err = e.Bus.NewRoster(); err != nil {
		return err
	}
	context.AfterFunc(e.living, e.roster.Close)
	go e.roster.Poll(e.living) // or a pause in the first second would not wait for every worker
	e.hub, err = held.NewHub(e.Env)
	return err
}

// Stop admits nothing more, releases the long-polls so that they come back elsewhere, and lets held
// calls finish until the grace period ends.
func (e *Edge) Stop(grace context.Context) {
	e.stopAdmitting()
	e.waiters.wakeAll(e.living, 0)
	defer context.AfterFunc(grace, func() {
		e.hub.EndAll(errShuttingDown)
		e.stopHolding()
		time.AfterFunc(lastReplies, e.stopLiving)
	})()
	if err := e.app.ShutdownWithContext(e.living); err != nil {
		e.Log.Warn("some connections were still open when the edge stopped")
	}
	booking, cancel := context.WithTimeout(e.living, lastReplies)
	defer cancel()
	e.hub.Close(booking)
	e.stopLiving()
	e.background.Wait()
}

var errShuttingDown = api.ShuttingDown.Refuse("this edge is stopping; try again")
