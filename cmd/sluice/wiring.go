package main

import (
	"context"
	"errors"
	"log/slog"
	"net"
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

func (p *process) connect(ctx context.Context) (*subjects.Bus, error) {
	cfg := p.settings.Current()
	var options []nats.Option
	var disk func() subjects.Space
	if cfg.NATS.URL == "" {
		server, err := embedded.Start(cfg.NATS, cfg.DataDir, p.log)
		if err != nil {
			return nil, err
		}
		p.onStop(server.Close)
		p.natsFailed = server.Failed()
		p.log.Info("embedded NATS", "url", server.URL(), "data_dir", cfg.DataDir)
		options, disk = append(options, server.Option()), func() subjects.Space { return serverSpace(server, cfg.DataDir) }
	}
	bus, err := subjects.Connect(ctx, cfg, p.roles, p.log, options...)
	if err != nil {
		return nil, err
	}
	p.onStop(bus.Close)
	if p.roles.Edge || p.roles.Worker || disk != nil {
		bus.WatchStorage(p.running, disk)
	}
	return bus, nil
}

// openLedger opens the ledger for a recorder, and for an edge that can reach one. Otherwise it returns nil.
func (p *process) openLedger() (*persistence.Ledger, error) {
	cfg := p.settings.Current()
	if !p.roles.Recorder && (!p.roles.Edge || cfg.Database.URL == "" && !persistence.HasSQLite(cfg.DataDir)) {
		return nil, nil
	}
	ledger, err := persistence.Open(cfg.Database.URL, cfg.DataDir)
	if err != nil {
		return nil, err
	}
	p.onStop(func() { _ = ledger.Close() })
	return ledger, nil
}

func (p *process) startRecorder(bus *subjects.Bus, ledger *persistence.Ledger) {
	ctx, cancel := context.WithCancel(p.running)
	recorder, stopped := persistence.NewRecorder(bus, ledger, p.log, p.operations.registry), make(chan struct{})
	recorder.SetRetention(func() time.Duration { return p.settings.Current().Usage.Retention })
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

func (p *process) newEnv(ctx context.Context, bus *subjects.Bus, processes *subjects.Processes) (role.Env, error) {
	tracer, stopTracing, err := tracing.Start(ctx, p.log)
	if err != nil {
		return role.Env{}, err
	}
	p.onStop(stopTracing)
	env := role.Env{
		ProcessID: p.id, Processes: processes, Settings: p.settings, Bus: bus, Memory: p.memory,
		Log: p.log, Metrics: metrics.New(p.operations.registry, p.settings.Current()), Tracer: tracer,
	}
	registerStorageMetrics(env.Metrics, bus)
	p.settings.OnChange(p.running, func() { env.Metrics.StartSeries(p.settings.Current()) })
	env.Jobs, err = retryUntilNATSAnswers(ctx, p.log, func() (*jobs.Service, error) {
		return jobs.NewService(p.running, env.Settings, bus, p.log, env.Metrics)
	})
	if err == nil {
		env.Jobs.Memory = p.memory
	}
	return role.WithDeprecated(env), err
}

func (p *process) startWorker(ctx context.Context, env role.Env) error {
	worker, err := retryUntilNATSAnswers(ctx, p.log, func() (*workers.Worker, error) { return workers.Start(env) })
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
	e, err := retryUntilNATSAnswers(ctx, p.log, func() (*edge.Edge, error) { return edge.Start(env, listener, p.operations, reports) })
	if err == nil {
		p.onStop(func() { e.Stop(p.grace) })
	}
	return err
}

// retryUntilNATSAnswers calls start again for as long as it fails because NATS is unavailable.
func retryUntilNATSAnswers[T any](ctx context.Context, log *slog.Logger, start func() (T, error)) (T, error) {
	for {
		started, err := start()
		if !errors.Is(err, subjects.ErrUnavailable) {
			return started, err
		}
		log.Warn("waiting for NATS", "error", err)
		if ctx.Err() != nil {
			return started, ctx.Err()
		}
	}
}

// ledgerReports lets the edge read the ledger without importing its package.
type ledgerReports struct{ *persistence.Ledger }

func (r ledgerReports) Report(ctx context.Context, query api.UsageQuery) ([]api.UsageRow, error) {
	rows, err := r.Ledger.Report(ctx, query)
	if errors.Is(err, persistence.ErrTooManyRows) {
		return nil, api.InvalidRequest.Refuse("%v", err)
	}
	return rows, err
}
