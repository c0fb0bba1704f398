package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/edge"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/internal/tracing"
	"github.com/sluice-llm/sluice/persistence"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers"
)

// process wires the roles of one `sluice serve`.
type process struct {
	cfg   *config.Config
	roles config.Roles
	log   *slog.Logger

	operations *operations
	// living lasts until all roles have stopped, and grace until their grace period is over.
	living, grace context.Context
	// stops are called in reverse order.
	stops []func()
	// failed takes an error that ends the process.
	failed chan error
	// natsFailed is nil unless NATS is embedded.
	natsFailed <-chan error
}

func (p *process) onStop(stop func()) { p.stops = append(p.stops, stop) }

// run serves until ctx ends, and then stops in stages: the edge, the worker, the recorder, NATS.
func (p *process) run(ctx context.Context, ready func(net.Addr)) error {
	listener, err := net.Listen("tcp", p.cfg.Listen)
	if err != nil {
		return fmt.Errorf("listen: cannot listen on %s; is the port in use? %w", p.cfg.Listen, err)
	}
	defer listener.Close()
	tuneCollector()
	p.operations, p.failed = newOperations(p.log), make(chan error, 1)
	var stopLiving, endGrace context.CancelFunc
	p.living, stopLiving = context.WithCancel(context.WithoutCancel(ctx))
	defer stopLiving()
	p.grace, endGrace = context.WithCancel(p.living)
	defer endGrace()

	if err = p.start(ctx, listener); err == nil {
		p.log.Info("ready", "listen", listener.Addr().String(), "version", buildVersion())
		ready(listener.Addr())
		select {
		case <-ctx.Done():
		case err = <-p.failed:
		case err = <-p.natsFailed:
		}
		p.log.Info("stopping", "grace", p.cfg.Timeouts.Shutdown)
	}
	p.operations.setReady(nil)
	defer time.AfterFunc(p.cfg.Timeouts.Shutdown, endGrace).Stop()
	for _, stop := range slices.Backward(p.stops) {
		stop()
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (p *process) start(ctx context.Context, listener net.Listener) error {
	// Probes are answered while the process waits for NATS.
	stopEarlyServer := p.operations.serveEarly(listener)
	p.onStop(stopEarlyServer)
	bus, err := p.connect(ctx)
	if err != nil {
		return err
	}
	ledger, err := p.openLedger()
	if err != nil {
		return err
	}
	if p.roles.Recorder {
		p.startRecorder(bus, ledger)
	}
	if p.roles.Edge || p.roles.Worker {
		env, err := p.newEnv(ctx, bus)
		if err == nil && p.roles.Worker {
			err = p.startWorker(ctx, env)
		}
		if err == nil && p.roles.Edge {
			stopEarlyServer()
			err = p.startEdge(ctx, env, listener, ledger)
		}
		if err != nil {
			return err
		}
	}
	p.operations.setReady(func(ctx context.Context) error {
		if p.roles == (config.Roles{Recorder: true}) { // beside other roles, the database must not take them out of service
			return errors.Join(bus.Ping(ctx), ledger.Ping(ctx))
		}
		return bus.Ping(ctx)
	})
	return nil
}

func (p *process) connect(ctx context.Context) (*subjects.Bus, error) {
	var options []nats.Option
	var disk func() subjects.Space
	if p.cfg.NATS.URL == "" {
		server, err := embedded.Start(p.cfg.NATS, p.cfg.DataDir, p.log)
		if err != nil {
			return nil, err
		}
		p.onStop(server.Close)
		p.natsFailed = server.Failed()
		p.log.Info("embedded NATS", "url", server.URL(), "data_dir", p.cfg.DataDir)
		options, disk = append(options, server.Option()), func() subjects.Space { return diskSpace(p.cfg.DataDir) }
	}
	bus, err := subjects.Connect(ctx, p.cfg, p.roles, p.log, options...)
	if err != nil {
		return nil, err
	}
	p.onStop(bus.Close)
	if p.roles.Edge || p.roles.Worker {
		bus.WatchStorage(p.living, disk)
	}
	return bus, nil
}

// openLedger returns nil for a process that has no use for it, or no way to it.
func (p *process) openLedger() (*persistence.Ledger, error) {
	if !p.roles.Recorder && (!p.roles.Edge || p.cfg.Database.URL == "" && !persistence.HasSQLite(p.cfg.DataDir)) {
		return nil, nil
	}
	ledger, err := persistence.Open(p.cfg.Database.URL, p.cfg.DataDir)
	if err != nil {
		return nil, err
	}
	p.onStop(func() { _ = ledger.Close() })
	return ledger, nil
}

func (p *process) startRecorder(bus *subjects.Bus, ledger *persistence.Ledger) {
	ctx, cancel := context.WithCancel(p.living)
	recorder, stopped := persistence.NewRecorder(bus, ledger, p.log, p.operations.registry), make(chan struct{})
	go func() {
		defer close(stopped)
		if err := recorder.Run(ctx); err != nil && p.roles == (config.Roles{Recorder: true}) {
			p.failed <- err
		} else if err != nil {
			p.log.Error("the recorder has stopped, and usage events wait in their stream", "error", err)
		}
	}()
	p.onStop(func() {
		cancel()
		<-stopped
	})
}

func (p *process) newEnv(ctx context.Context, bus *subjects.Bus) (role.Env, error) {
	tracer, stopTracing, err := tracing.Start(ctx, p.log)
	if err != nil {
		return role.Env{}, err
	}
	p.onStop(stopTracing)
	env := role.Env{Settings: config.NewLive(p.cfg), Bus: bus, Log: p.log, Metrics: metrics.New(p.operations.registry, p.cfg), Tracer: tracer}
	env.Jobs, err = patiently(ctx, p.log, func() (*jobs.Service, error) { return jobs.NewService(p.living, env.Settings, bus, p.log, env.Metrics) })
	return role.WithDeprecated(env), err
}

func (p *process) startWorker(ctx context.Context, env role.Env) error {
	worker, err := patiently(ctx, p.log, func() (*workers.Worker, error) { return workers.Start(env) })
	if err == nil {
		p.onStop(func() { worker.Stop(p.grace) })
	}
	return err
}

func (p *process) startEdge(ctx context.Context, env role.Env, listener net.Listener, ledger *persistence.Ledger) error {
	var reports edge.Reports
	if ledger != nil {
		reports = ledgerReports{ledger}
	}
	e, err := patiently(ctx, p.log, func() (*edge.Edge, error) { return edge.Start(env, listener, p.operations, reports) })
	if err == nil {
		p.onStop(func() { e.Stop(p.grace) })
	}
	return err
}

// patiently starts something again for as long as NATS is what it lacks.
func patiently[T any](ctx context.Context, log *slog.Logger, start func() (T, error)) (T, error) {
	for {
		started, err := start()
		if !errors.Is(err, subjects.ErrUnavailable) {
			return started, err
		}
		if log.Warn("waiting for NATS", "error", err); ctx.Err() != nil {
			return started, ctx.Err()
		}
	}
}

// ledgerReports lets the edge read the ledger without knowing of it.
type ledgerReports struct{ ledger *persistence.Ledger }

func (r ledgerReports) Report(ctx context.Context, query api.UsageQuery) ([]api.UsageRow, error) {
	rows, err := r.ledger.Report(ctx, query)
	if errors.Is(err, persistence.ErrTooManyRows) {
		return nil, api.InvalidRequest.Refuse("%v", err)
	}
	return rows, err
}
