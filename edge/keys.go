package edge

import (
	"cmp"
	"crypto/rand"
	"errors"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/net/http/httpguts"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

func (e *Edge) listKeys(c *fiber.Ctx, _ caller) error {
	return c.JSON(api.KeyList{Data: e.keys.list()})
}

func (e *Edge) createKey(c *fiber.Ctx, _ caller) error {
	var key api.Key
	if err := readJSON(c, &key); err != nil {
		return err
	}
	if key.Tenant == "" && (key.Admin || key.TenantHeader != "") {
		key.Tenant = config.AnyTenant
	}
	if err := e.checkKey(key); err != nil {
		return err
	}
	secret := "sk-sluice-" + strings.ToLower(rand.Text()+rand.Text())
	key.ID, key.CreatedAt, key.RevokedAt, key.Secret = subjects.NewID("key"), time.Now().UTC().Truncate(time.Millisecond), nil, ""
	stored := subjects.Key{Key: key, SHA256: hashKey(secret)}
	if err := e.Bus.PutKey(e.living, stored); err != nil {
		return err
	}
	e.keys.note(stored)
	key.Secret = secret
	return c.Status(fiber.StatusCreated).JSON(key)
}

func (e *Edge) checkKey(key api.Key) error {
	for _, priority := range []string{key.Priority, key.MaxPriority} {
		if err := e.Jobs.CheckPriority(priority); priority != "" && err != nil {
			return err
		}
	}
	usual, _ := e.Settings.Current().Rank(key.Priority)
	highest, _ := e.Settings.Current().Rank(key.MaxPriority)
	switch {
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
	case e.keys.open() && !key.Admin:
		return api.InvalidRequest.Refuse("the first key closes the edge, so it must be an admin key; or set admin_key in the configuration").About("admin")
	}
	return cmp.Or(jobs.CheckName("tenant", key.Tenant), jobs.CheckName("name", key.Name))
}

func (e *Edge) revokeKey(c *fiber.Ctx, _ caller) error {
	key, err := subjects.Key{}, subjects.ErrNotFound
	if id := c.Params("id"); subjects.IsID("key", id) {
		key, err = e.Bus.RevokeKey(e.living, id, time.Now().UTC().Truncate(time.Millisecond))
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return api.NotFound.Refuse("there is no key with that id; one from the configuration is removed there")
	} else if err != nil {
		return err
	}
	e.keys.note(key)
	return c.JSON(key.Key)
}
