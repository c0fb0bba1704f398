package admin

import (
	"cmp"
	"slices"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
)

const maxPauses = 1000

// Pause adds a pause, and answers once the workers have applied it.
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
