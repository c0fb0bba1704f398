// Package access decides who sent a request and what they may do: keys, job tokens, tenants,
// priorities and the origins of web pages.
package access

import (
	"cmp"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
)

// DefaultTenant owns the work of a caller who names no tenant.
const DefaultTenant = "default"

// Level is who may use a route.
type Level int

const (
	// Anyone needs no key.
	Anyone Level = iota
	// TokenOrKey also takes the token of the job in the path.
	TokenOrKey
	// AnyKey shows a key its own tenants.
	AnyKey
	// AdminKey refuses tenants' keys.
	AdminKey
)

// Handler serves a request whose caller is known.
type Handler func(*web.Ctx, Caller) error

// Caller is who sent a request.
type Caller struct {
	// Scope is the one tenant that the request is about, or empty if it may see all and names none.
	Scope string
	// Keyless is set on an edge that has no keys, where every caller is an admin.
	Keyless bool
	key     api.Key
}

// Tenant is whom new work is for.
func (who Caller) Tenant() string { return cmp.Or(who.Scope, DefaultTenant) }

// Check identifies the caller, or refuses a request whose origin or key the route does not allow.
func (p *Policy) Check(c *web.Ctx, needs Level) (Caller, error) {
	who := Caller{Keyless: p.keyless()}
	err := checkOrigin(c, who.Keyless)
	if err != nil || needs == Anyone {
		return who, err
	}
	key := api.Key{Tenant: config.AnyTenant, Admin: true}
	if !who.Keyless {
		key, err = p.keyOf(c, needs)
	}
	if err != nil {
		return who, err
	}
	if needs == AdminKey && !key.Admin {
		return who, api.Forbidden.Refuse("this needs the admin key")
	}
	who.key = key
	if key.Tenant != config.AnyTenant {
		who.Scope = key.Tenant
	}
	// A front end that passes its user's id on must not let that user name another.
	// A user with no id must not see everyone's work either.
	if key.TenantHeader != "" {
		who, err = who.Narrow(cmp.Or(c.Get(key.TenantHeader), DefaultTenant))
		if err != nil {
			return who, err
		}
	}
	return who.Narrow(c.Get(api.HeaderTenant))
}

func (p *Policy) keyOf(c *web.Ctx, needs Level) (api.Key, error) {
	secrets := [...]string{"", c.Get("X-Api-Key"), ""}
	if scheme, secret, _ := strings.Cut(c.Get(fiber.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		secrets[0] = strings.TrimSpace(secret)
	}
	var expired *time.Time
	for _, secret := range secrets[:2] {
		switch key, found := p.find(secret); {
		case !found || secret == "":
		case key.ExpiresAt == nil || time.Now().Before(*key.ExpiresAt):
			return key, nil
		default:
			expired = key.ExpiresAt
		}
	}
	if needs == TokenOrKey {
		secrets[2] = c.Query("token") // EventSource cannot send a header
		for _, secret := range secrets {
			if p.ring.isToken(secret, c.Params("id")) {
				return api.Key{Tenant: config.AnyTenant}, nil
			}
		}
	}
	if expired != nil {
		return api.Key{}, api.InvalidKey.Refuse("the API key expired at %s", expired.UTC().Format(time.RFC3339))
	}
	return api.Key{}, api.InvalidKey.Refuse("the API key is missing or wrong; send it as Authorization: Bearer, or as x-api-key")
}

// Narrow limits the caller to the named tenant, if the key allows it. An empty name changes nothing.
func (who Caller) Narrow(tenant string) (Caller, error) {
	if tenant == "" || tenant == who.Scope {
		return who, nil
	}
	if err := jobs.CheckName("tenant", tenant); err != nil {
		return who, err
	}
	if who.Scope != "" {
		return who, api.ForbiddenTenant.Refuse("this key may not name the tenant %q", tenant)
	}
	who.Scope = tenant
	return who, nil
}
