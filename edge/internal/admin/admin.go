// Package admin serves the operator's routes: status, limits, pauses, keys, plans, usage reports and call records.
package admin

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/cluster"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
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
	// Records is nil then too.
	Records Records
}

// GetStatus describes the cluster.
func (h *Handlers) GetStatus(c *web.Ctx, _ access.Caller) error {
	status, err := h.Cluster.Status(h.Stages.Grace, c.Config)
	status.Storage.Largest = h.Jobs.Storage.Largest(5)
	return c.JSONOrError(status, err)
}

const (
	maxPauses = 1000
	// maxLimit keeps the quota's arithmetic far from overflow.
	maxLimit = 1e15
)

// PutLimits overrides a quota's limits.
func (h *Handlers) PutLimits(c *web.Ctx, _ access.Caller) error {
	var change api.LimitsChange
	if err := c.ReadJSON(&change); err != nil {
		return err
	}
	if err := cmp.Or(checkQuota(c.Config, change.Quota), applyChange(new(api.Limits), change)); err != nil {
		return err
	}
	update := h.Bus.UpdateOverride
	if change.Reset {
		update = h.Bus.ResetQuota
	}
	_, err := update(h.Stages.Running, change.Quota, func(l *api.Limits) bool { return applyChange(l, change) == nil })
	if err != nil {
		return err
	}
	return c.JSONOrError(h.Cluster.QuotaStatus(h.Stages.Running, c.Config, change.Quota))
}

// checkQuota refuses a name that no job can have, since a limit on it would do nothing.
func checkQuota(cfg *config.Config, name string) error {
	fixed := cfg.FixedQuotas()
	provider, model, _ := strings.Cut(name, "/")
	if _, known := cfg.Providers[provider]; known && model != "" && len(name) < 1024 {
		if actual, _ := cfg.Quota(provider, model); actual == name {
			return nil
		}
	}
	if slices.Contains(fixed, name) {
		return nil
	}
	return api.InvalidRequest.Refuse(`there is no quota %.100q; a provider without limits of its own has one for each "provider/model", and the configured ones are %q`, name, fixed).About("quota")
}

func applyChange(l *api.Limits, change api.LimitsChange) error {
	if change.Reset {
		*l = api.Limits{}
	}
	return cmp.Or(
		setLimit("rpm", &l.RPM, change.RPM), setLimit("tpm", &l.TPM, change.TPM),
		setLimit("input_tpm", &l.InputTPM, change.InputTPM), setLimit("output_tpm", &l.OutputTPM, change.OutputTPM),
		setLimit("rpd", &l.RPD, change.RPD), setLimit("concurrency", &l.Concurrency, change.Concurrency),
		setLimit("burst_seconds", &l.BurstSeconds, change.BurstSeconds))
}

func setLimit[T int | float64](name string, limit, value *T) error {
	if value == nil {
		return nil
	}
	if *value < 0 || float64(*value) > maxLimit {
		return api.InvalidRequest.Refuse("%s must be a number from 0 to %g, not %v", name, maxLimit, *value).About(name)
	}
	*limit = *value
	return nil
}

// Pause adds a pause, and answers once the workers hold to it.
func (h *Handlers) Pause(c *web.Ctx, _ access.Caller) error {
	var pause api.Pause
	if err := cmp.Or(c.ReadJSON(&pause), checkPause(c.Config, &pause)); err != nil {
		return err
	}
	return h.changePauses(c, func(pauses []api.Pause) ([]api.Pause, error) {
		if slices.Contains(pauses, pause) {
			return pauses, nil
		} else if len(pauses) >= maxPauses {
			return nil, api.InvalidRequest.Refuse("there can be at most %d pauses", maxPauses)
		}
		return append(pauses, pause), nil
	})
}

func checkPause(cfg *config.Config, pause *api.Pause) error {
	if pause.Provider != "" && !cfg.Has(pause.Provider) {
		if marked := (config.Target{Pool: pause.Provider}).Name(); cfg.Has(marked) {
			return api.InvalidRequest.Refuse("unknown provider %q; the pool of that name is %q", pause.Provider, marked).About("provider")
		}
		return api.InvalidRequest.Refuse("unknown provider %.64q", pause.Provider).About("provider")
	}
	if pause.Priority != "" {
		if err := jobs.CheckPriority(cfg, pause.Priority); err != nil {
			return err
		}
	}
	return jobs.CheckName("tenant", pause.Tenant)
}

// Resume lifts one pause, or all if the body names none.
func (h *Handlers) Resume(c *web.Ctx, _ access.Caller) error {
	var pause api.Pause
	if err := c.ReadJSON(&pause); err != nil {
		return err
	}
	return h.changePauses(c, func(pauses []api.Pause) ([]api.Pause, error) {
		if pause == (api.Pause{}) {
			return nil, nil
		} else if !slices.Contains(pauses, pause) { // an existing pause may name a provider that is no longer configured
			return pauses, checkPause(c.Config, &pause)
		}
		return slices.DeleteFunc(pauses, func(p api.Pause) bool { return p == pause }), nil
	})
}

func (h *Handlers) changePauses(c *web.Ctx, change func([]api.Pause) ([]api.Pause, error)) error {
	var refusal error
	pauses, err := h.Bus.UpdatePauses(h.Stages.Running, func(p *api.Pauses) bool {
		p.Data, refusal = change(p.Data)
		return refusal == nil
	})
	if err := cmp.Or(refusal, err); err != nil {
		return err
	}
	if err := h.Cluster.Controls.Refresh(h.Stages.Running); err != nil {
		return err
	}
	h.Cluster.Roster.AwaitPauses(h.Stages.Running, h.Cluster.Controls.Current().PausesRevision)
	return c.JSON(api.Pauses{Data: append([]api.Pause{}, pauses.Data...)})
}
