// Package role holds what a process hands to the edge and to the worker.
package role

import (
	"log/slog"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/tracing"
	"github.com/sluice-llm/sluice/subjects"
)

// Env is one process's configuration, connections and instruments.
type Env struct {
	Config  *config.Config
	Bus     *subjects.Bus
	Desk    *jobs.Desk
	Log     *slog.Logger
	Metrics *metrics.Set
	Tracer  tracing.Tracer
}
