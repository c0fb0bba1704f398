package admin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) GetTenant(c *web.Ctx, who access.Caller) error {
	who, err := who.Narrow(c.Segment("tenant"))
	if err != nil {
		return err
	}
	return c.JSONOrError(h.describeTenant(who.Scope))
}

func (h *Handlers) describeTenant(name string) (api.Tenant, error) {
	totals, err := h.Bus.Totals(h.Stages.Running, name)
	if err != nil && !errors.Is(err, subjects.ErrNotFound) {
		return api.Tenant{}, err
	}
	plans, now := h.Jobs.Plans, time.Now()
	plan := plans.Of(name)
	caps := plan.Budget
	tenant := api.Tenant{
		Tenant: name, Plan: plans.Name(name), Limits: api.TenantLimits(plan.Limits), Own: plans.Own(name),
		Budget: api.Budget{Hard: caps.Hard, Spend: api.Spend{
			DailyTokens: caps.DailyTokens, MonthlyTokens: caps.MonthlyTokens, DailyUSD: caps.DailyUSD, MonthlyUSD: caps.MonthlyUSD,
		}},
		Spent: jobs.Spent(totals, now), WaitsFor: plans.WaitsFor(name, now),
		StoredBytes: h.Jobs.Storage.Stored(name), MaxStoredBytes: int64(plan.MaxStored),
	}
	if budget.IsHard(caps) {
		balance := plans.Balance(name, plans.Use(name).Budget, now)
		tenant.Charged, tenant.Reserved = balance.Spent(), budget.SpendOf(balance.Reserved(), balance.Reserved())
	}
	return tenant, nil
}

func (h *Handlers) PutTenant(c *web.Ctx, who access.Caller) error {
	var change api.TenantChange
	who, err := who.Narrow(c.Segment("tenant"))
	if err := cmp.Or(err, c.ReadJSON(&change)); err != nil {
		return err
	}
	var chosen subjects.ChosenPlan
	if change.Plan != nil {
		chosen.Plan = *change.Plan
	}
	if _, known := c.Config.Plans[chosen.Plan]; !known && chosen.Plan != "" {
		return api.InvalidRequest.Refuse("unknown plan %.64q; the plans are %q", chosen.Plan, slices.Sorted(maps.Keys(c.Config.Plans))).About("plan")
	}
	err = checkTerms(change)
	if err == nil && (change.Budget.Given || change.Limits.Given) {
		err = h.changeTerms(who.Scope, change)
	}
	if err != nil {
		return err
	}
	if change.Plan != nil || !change.Budget.Given && !change.Limits.Given {
		if err := h.Bus.SetPlan(h.Stages.Running, who.Scope, chosen); err != nil {
			return err
		}
		h.Jobs.Plans.NotePlan(who.Scope, chosen)
	}
	return h.GetTenant(c, who)
}

func (h *Handlers) ListKeys(c *web.Ctx, _ access.Caller) error {
	return c.JSON(api.KeyList{Data: h.Keys.List()})
}

func (h *Handlers) CreateKey(c *web.Ctx, who access.Caller) error {
	var key api.Key
	if err := c.ReadJSON(&key); err != nil {
		return err
	}
	if key.Tenant == "" && (key.Admin || key.TenantHeader != "") {
		key.Tenant = config.AnyTenant
	}
	if err := checkKey(c.Config, who, key); err != nil {
		return err
	}
	secret := "sk-sluice-" + strings.ToLower(rand.Text()+rand.Text())
	key.ID, key.CreatedAt, key.RevokedAt, key.Secret = subjects.NewID("key"), time.Now().UTC().Truncate(time.Millisecond), nil, ""
	stored := subjects.Key{Key: key, SHA256: access.HashKey(secret)}
	if err := h.Bus.PutKey(h.Stages.Running, stored); err != nil {
		return err
	}
	h.Keys.Note(stored)
	key.Secret = secret
	return c.Status(fiber.StatusCreated).JSON(key)
}

func checkKey(cfg *config.Config, who access.Caller, key api.Key) error {
	for _, priority := range []string{key.Priority, key.MaxPriority} {
		if err := jobs.CheckPriority(cfg, priority); priority != "" && err != nil {
			return err
		}
	}
	usual, _ := cfg.Rank(key.Priority)
	highest, _ := cfg.Rank(key.MaxPriority)
	switch badScope := (*config.Scope)(key.Models).Check(); {
	case badScope != nil:
		return api.InvalidRequest.Refuse("models %v", badScope).About("models")
	case key.Models != nil && key.Admin:
		return api.InvalidRequest.Refuse("an admin key cannot have models, since it could make a key without them").About("models")
	case key.Secret != "":
		return api.InvalidRequest.Refuse("a key's secret is made by Sluice and cannot be chosen").About("key")
	case key.Tenant == "":
		return api.InvalidRequest.Refuse(`a key needs a tenant, or "*" to name any`).About("tenant")
	case key.Tenant != config.AnyTenant && (key.Admin || key.TenantHeader != ""):
		return api.InvalidRequest.Refuse(`an admin key, or one with a tenant_header, must have the tenant "*"`).About("tenant")
	case key.TenantHeader != "" && !httpguts.ValidHeaderFieldName(key.TenantHeader):
		return api.InvalidRequest.Refuse("tenant_header is not a header's name").About("tenant_header")
	case key.Priority != "" && key.MaxPriority != "" && usual < highest:
		return api.InvalidRequest.Refuse("priority is above max_priority").About("priority")
	case who.Keyless && !key.Admin:
		return api.InvalidRequest.Refuse("the first key closes the edge, so it must be an admin key; or set admin_key in the configuration").About("admin")
	}
	return cmp.Or(jobs.CheckName("tenant", key.Tenant), jobs.CheckName("name", key.Name))
}

func (h *Handlers) RevokeKey(c *web.Ctx, _ access.Caller) error {
	key, err := subjects.Key{}, subjects.ErrNotFound
	if id := c.Params("id"); subjects.IsID("key", id) {
		key, err = h.Bus.RevokeKey(h.Stages.Running, id, time.Now().UTC().Truncate(time.Millisecond))
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return api.NotFound.Refuse("there is no key with that id; one from the configuration is removed there")
	} else if err != nil {
		return err
	}
	h.Keys.Note(key)
	return c.JSON(key.Key)
}
