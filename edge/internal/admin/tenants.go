package admin

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) GetTenant(c *web.Ctx, who access.Caller) error {
	who, err := who.Narrow(c.Segment("tenant"))
	if err != nil {
		return err
	}
	totals, err := h.Bus.Totals(h.Stages.Running, who.Scope)
	if err != nil && !errors.Is(err, subjects.ErrNotFound) {
		return err
	}
	return c.JSON(api.Tenant{
		Tenant: who.Scope, Plan: h.Jobs.Plans.Name(who.Scope),
		Budget: api.Spend(h.Jobs.Plans.Of(who.Scope).Budget), Spent: jobs.Spent(totals, time.Now()),
	})
}

func (h *Handlers) PutTenant(c *web.Ctx, who access.Caller) error {
	var change api.PlanChange
	who, err := who.Narrow(c.Segment("tenant"))
	if err := cmp.Or(err, c.ReadJSON(&change)); err != nil {
		return err
	}
	if _, known := c.Config.Plans[change.Plan]; !known && change.Plan != "" {
		return api.InvalidRequest.Refuse("unknown plan %.64q; the plans are %q", change.Plan, slices.Sorted(maps.Keys(c.Config.Plans))).About("plan")
	}
	chosen := subjects.ChosenPlan{Plan: change.Plan}
	if err := h.Bus.SetPlan(h.Stages.Running, who.Scope, chosen); err != nil {
		return err
	}
	h.Jobs.Plans.NotePlan(who.Scope, chosen)
	return h.GetTenant(c, who)
}
