// Package role holds what the edge and the worker have in common: what their process hands them, and
// the stages in which they stop.
package role

import (
	"log/slog"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/internal/tracing"
	"github.com/sluice-llm/sluice/subjects"
)

// Env is one process's configuration, connections and instruments.
type Env struct {
	// ProcessID names this process in status, and Processes has the reports of all that run.
	ProcessID string
	Processes *subjects.Processes

	Settings *config.Live
	Bus      *subjects.Bus
	Jobs     *jobs.Service
	Memory   *memory.Budget
	Log      *slog.Logger
	Metrics  *metrics.Set
	Tracer   tracing.Tracer
	deprecatedFields
}
