// Package natstest gives a test a real NATS server of its own.
package natstest

import (
	"log/slog"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/subjects"
)

// Bus returns a Bus on a new server, with the default configuration after the changes given.
func Bus(t testing.TB, changes ...func(*config.Config)) *subjects.Bus {
	t.Helper()
	cfg := config.Default()
	cfg.NATS.Listen = "off"
	for _, change := range changes {
		change(cfg)
	}
	log := slog.New(slog.DiscardHandler)
	server, err := embedded.Start(cfg.NATS, t.TempDir(), log)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(server.Close)
	bus, err := subjects.Connect(t.Context(), cfg, config.AllRoles, log, server.Option())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(bus.Close)
	return bus
}
