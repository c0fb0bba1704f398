// Package admin serves the operator's routes: status, limits, pauses, keys, plans, usage reports and call records.
package admin

import (
	"context"
	"log/slog"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/cluster"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

// Handlers serves the routes.
type Handlers struct {
	Stages  *role.Stages
	Bus     *subjects.Bus
	Jobs    *jobs.Service
	Log     *slog.Logger
	Keys    *access.Keyring
	Cluster *cluster.View
	// Reports is nil for an edge that cannot reach the ledger.
	Reports interface {
		Report(context.Context, api.UsageQuery) ([]api.UsageRow, error)
	}
	// Records is nil whenever Reports is.
	Records Records
}

// GetStatus describes the cluster.
func (h *Handlers) GetStatus(c *web.Ctx, _ access.Caller) error {
	status, err := h.Cluster.Status(h.Stages.Grace, c.Config)
	status.Storage.Largest = h.Jobs.Storage.Largest(5)
	return c.JSONOrError(status, err)
}
