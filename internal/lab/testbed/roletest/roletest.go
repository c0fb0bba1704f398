// Package roletest gives a test what a process hands to its roles.
package roletest

import (
	"log/slog"
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/role"
)

// WithProvider returns an Env on a new NATS server. Its one provider, "main", has these limits and is never called.
func WithProvider(t testing.TB, limits config.Limits) role.Env {
	t.Helper()
	cfg := config.Default()
	cfg.Providers = map[string]config.Provider{"main": {API: "openai", BaseURL: "http://127.0.0.1:1", Limits: limits}}
	return role.Env{Settings: config.NewLive(cfg), Bus: natstest.Bus(t), Log: slog.New(slog.DiscardHandler)}
}
