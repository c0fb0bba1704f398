package edge

import (
	"cmp"
	"strings"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
)

const defaultTenant = "default"

// caller is who sent a request.
type caller struct {
	key api.Key
	// scope is the one tenant that the request is about, or empty if it may see all and names none.
	scope string
}

// tenant is whom new work is for.
func (who caller) tenant() string { return cmp.Or(who.scope, defaultTenant) }

func (e *Edge) authenticate(c *fiber.Ctx, needs access) (caller, error) {
	if needs == anyone {
		return caller{}, nil
	}
	key, err := e.keyOf(c, needs)
	if err != nil {
		return caller{}, err
	}
	if needs == adminKey && !key.Admin {
		return caller{}, api.Forbidden.Refuse("this needs the admin key")
	}
	who := caller{key: key}
	if key.Tenant != config.AnyTenant {
		who.scope = key.Tenant
	}
	// A front end that passes its user's id on must not let that user name another.
	// A user with no id must not see everyone's work either.
	if key.TenantHeader != "" {
		if who, err = who.narrow(cmp.Or(c.Get(key.TenantHeader), defaultTenant)); err != nil {
			return who, err
		}
	}
	return who.narrow(c.Get(api.HeaderTenant))
}

func (e *Edge) keyOf(c *fiber.Ctx, needs access) (api.Key, error) {
	if e.keys.open() {
		return api.Key{Tenant: config.AnyTenant, Admin: true}, nil
	}
	secrets := [...]string{"", c.Get("X-Api-Key"), ""}
	if scheme, secret, _ := strings.Cut(c.Get(fiber.HeaderAuthorization), " "); strings.EqualFold(scheme, "Bearer") {
		secrets[0] = strings.TrimSpace(secret)
	}
	for _, secret := range secrets[:2] {
		if key, ok := e.keys.find(secret); ok && secret != "" {
			return key, nil
		}
	}
	if needs == tokenOrKey {
		secrets[2] = c.Query("token") // EventSource cannot send a header
		for _, secret := range secrets {
			if e.keys.opens(secret, c.Params("id")) {
				return api.Key{Tenant: config.AnyTenant}, nil
			}
		}
	}
	return api.Key{}, api.InvalidKey.Refuse("the API key is missing or wrong; send it as Authorization: Bearer, or as x-api-key")
}

// narrow keeps the caller to a tenant that the request names, if it does.
func (who caller) narrow(tenant string) (caller, error) {
	if tenant == "" || tenant == who.scope {
		return who, nil
	}
	if err := jobs.CheckName("tenant", tenant); err != nil {
		return who, err
	}
	if who.scope != "" {
		return who, api.ForbiddenTenant.Refuse("this key may not name the tenant %q", tenant)
	}
	who.scope = tenant
	return who, nil
}

// priorityFor returns the priority of new work. One that was asked for must be within the key's
// maximum; a default is lowered to it.
func (e *Edge) priorityFor(who caller, asked string) (string, error) {
	priority := asked
	if asked == "" {
		priority = e.Settings.Current().RunsAt(cmp.Or(who.key.Priority, e.Jobs.Plans.Of(who.tenant()).Priority)).Name
	} else if err := e.Jobs.CheckPriority(asked); err != nil {
		return "", err
	}
	if who.key.MaxPriority == "" {
		return priority, nil
	}
	highest := e.Settings.Current().RunsAt(who.key.MaxPriority).Name
	rank, _ := e.Settings.Current().Rank(priority)
	switch most, _ := e.Settings.Current().Rank(highest); {
	case rank >= most:
		return priority, nil
	case asked == "":
		return highest, nil
	default:
		return "", api.ForbiddenPriority.Refuse("the priority %q is above this key's maximum, %q", asked, highest)
	}
}
