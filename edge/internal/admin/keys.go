package admin

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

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
