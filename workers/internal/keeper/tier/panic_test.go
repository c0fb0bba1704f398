package tier

import (
	"errors"
	"log/slog"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

func TestAPanicOnOneLineIsAnErrorWhoseLogHasNoPrompt(t *testing.T) {
	var log strings.Builder
	env := role.Env{Log: slog.New(slog.NewTextHandler(&log, nil)), Metrics: metrics.New(prometheus.NewRegistry(), config.Default())}
	r := &Runner{node: &cluster.Node{Env: env}}
	err := r.contain(func() { panic("a private prompt") })
	if !errors.Is(err, errPanicked) || !strings.Contains(log.String(), "panic_test.go") || strings.Contains(log.String(), "private") {
		t.Errorf("got %v, and the log %s", err, &log)
	}
}
