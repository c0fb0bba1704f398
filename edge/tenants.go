package edge

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (e *Edge) getTenant(c *fiber.Ctx, who caller) error {
	who, err := who.narrow(segment(c, "tenant"))
	if err != nil {
		return err
	}
	totals, err := e.Bus.Totals(e.living, who.scope)
	if err != nil && !errors.Is(err, subjects.ErrNotFound) {
		return err
	}
	return c.JSON(api.Tenant{
		Tenant: who.scope, Plan: e.Jobs.Plans.Name(who.scope),
		Budget: api.Spend(e.Jobs.Plans.Of(who.scope).Budget), Spent: jobs.Spent(totals, time.Now()),
	})
}

func (e *Edge) putTenant(c *fiber.Ctx, who caller) error {
	var change api.PlanChange
	who, err := who.narrow(segment(c, "tenant"))
	if err = cmp.Or(err, readJSON(c, &change)); err != nil {
		return err
	}
	if _, known := e.Settings.Current().Plans[change.Plan]; !known && change.Plan != "" {
		return api.InvalidRequest.Refuse("unknown plan %.64q; the plans are %q", change.Plan, slices.Sorted(maps.Keys(e.Settings.Current().Plans))).About("plan")
	}
	chosen := subjects.ChosenPlan{Plan: change.Plan}
	if err := e.Bus.SetPlan(e.living, who.scope, chosen); err != nil {
		return err
	}
	e.Jobs.Plans.NotePlan(who.scope, chosen)
	return e.getTenant(c, who)
}
