package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/reload"
	"github.com/sluice-llm/sluice/persistence"
	"github.com/sluice-llm/sluice/subjects"
)

// process starts and stops the roles of one `sluice serve`.
type process struct {
	id       string
	settings *config.Live
	roles    config.Roles
	log      *slog.Logger

	operations *operations
	reloader   *reload.Reloader
	memory     *memory.Budget
	// running ends when all roles have stopped, and grace when their grace period is over.
	running, grace context.Context
	// stops are called in reverse order.
	stops []func()
	// failed takes an error that ends the process.
	failed chan error
	// natsFailed is nil unless NATS is embedded.
	natsFailed <-chan error
}

func (p *process) onStop(stop func()) { p.stops = append(p.stops, stop) }

// describe returns the parts of the process's entry in status that never change.
func (p *process) describe() api.Process {
	host, _ := os.Hostname() // status does without it
	return api.Process{ID: p.id, Roles: p.roles.Names(), Host: host, Listen: p.settings.Current().Listen, Version: buildVersion()}
}

// run serves until ctx ends, and then stops in stages: the edge, the worker, the recorder, NATS.
func (p *process) run(ctx context.Context, hangups <-chan os.Signal, ready func(net.Addr)) error {
	address := p.settings.Current().Listen
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return fmt.Errorf("listen: cannot listen on %s; is the port in use? %w", address, err)
	}
	defer listener.Close()
	running, endRunning := context.WithCancel(context.WithoutCancel(ctx))
	defer endRunning()
	grace, endGrace := context.WithCancel(running)
	defer endGrace()
	p.running, p.grace, p.failed = running, grace, make(chan error, 1)
	p.boundMemory()

	started := make(chan struct{})
	go p.reloader.Run(ctx, hangups, started)
	err = p.start(ctx, listener)
	if err == nil {
		close(started)
		p.log.Info("ready", "listen", listener.Addr().String(), "version", buildVersion(), "process", p.id)
		ready(listener.Addr())
		select {
		case <-ctx.Done():
		case err = <-p.failed:
		case err = <-p.natsFailed:
		}
		p.log.Info("stopping", "grace", p.settings.Current().Timeouts.Shutdown)
	}
	p.operations.setReady(nil)
	defer time.AfterFunc(p.settings.Current().Timeouts.Shutdown, endGrace).Stop()
	for _, stop := range slices.Backward(p.stops) {
		stop()
	}
	if ctx.Err() != nil && errors.Is(err, context.Canceled) {
		return nil
	}
	return err
}

func (p *process) start(ctx context.Context, listener net.Listener) error {
	// Health checks are answered while the process waits for NATS.
	stopEarlyServer := p.operations.serveEarly(listener)
	p.onStop(stopEarlyServer)
	bus, err := p.connect(ctx)
	if err != nil {
		return err
	}
	announcer, err := bus.NewAnnouncer(p.running, p.id, p.roles)
	if err != nil {
		return err
	}
	announcer.ReportMemory(p.memoryUse)
	if p.roles.Edge || p.roles.Worker {
		announcer.ReportPriceList(p.reloader.FollowPriceList(p.running).Status)
	}
	p.reloader.AnnounceWith(p.running, announcer.Announce)
	p.onStop(announcer.Leave)
	ledger, err := p.openLedger()
	if err != nil {
		return err
	}
	if p.roles.Recorder {
		p.startRecorder(bus, ledger)
	}
	if p.roles.Edge || p.roles.Worker {
		env, err := p.newEnv(ctx, bus, announcer.Processes)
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
	p.operations.setReady(func(ctx context.Context) error { return p.checkReady(ctx, bus, ledger) })
	return nil
}

// checkReady returns a reason that /readyz can show without a key. Storage that is only low leaves a process ready,
// since callers must reach an edge to read their answers and to delete what they have stored.
func (p *process) checkReady(ctx context.Context, bus *subjects.Bus, ledger *persistence.Ledger) error {
	cfg := p.settings.Current()
	switch {
	case bus.Storage().State == api.StorageStuck:
		return errors.New("storage is full: the disk of NATS takes no writes")
	case bus.Ping(ctx) != nil:
		return errors.New("NATS does not answer")
	case p.roles != config.Roles{Recorder: true}:
		return nil // a database that is down must not take an edge or a worker out of service
	case cfg.Database.URL == "" && diskSpace(cfg.DataDir).Full():
		return errors.New("storage is full: the disk of the ledger takes no writes")
	case ledger.Ping(ctx) != nil:
		return errors.New("the recorder's database does not answer")
	}
	return nil
}
