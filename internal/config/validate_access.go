package config

import "strings"

const maxTenantBytes = 128

func (v *validator) checkPriorities() {
	if len(v.Priorities) == 0 {
		v.add(keyPath{"priorities"}, "needs at least one; leave the key out for the defaults")
	}
	for i, p := range v.Priorities {
		at := keyPath{"priorities", i}
		if !plainName.MatchString(p.Name) {
			v.add(at.to("name"), "is needed, and may hold only letters, digits and _ . -")
		} else if first, _ := v.Rank(p.Name); first != i {
			v.add(at.to("name"), "duplicate priority %q", p.Name)
		}
		positive(v, at.to("weight"), p.Weight)
		notNegative(v, at.to("max_share"), p.MaxShare)
		if p.MaxShare > 1 {
			v.add(at.to("max_share"), "must be from 0 to 1")
		}
	}

	at := keyPath{"default_priority"}
	if _, ok := v.Rank(v.DefaultPriority); !ok && v.written(keyPath{"priorities"}) && !v.written(at) {
		v.add(keyPath{"priorities"}, "none is named %q, so default_priority must name one of them", v.DefaultPriority)
	} else {
		v.priority(at, v.DefaultPriority)
	}
	v.oneOf(keyPath{"scheduling"}, string(v.Scheduling), string(Weighted), string(Strict))
}

func (v *validator) priority(at keyPath, name string) {
	defined := map[string]bool{}
	for _, p := range v.Priorities {
		defined[p.Name] = true
	}
	refersTo(v, at, "priority", name, "priorities", defined)
}

func (v *validator) checkKeys() {
	v.headerValue(keyPath{"admin_key"}, v.AdminKey)
	first := map[string]keyPath{v.AdminKey: {"admin_key"}}
	for i, k := range v.Keys {
		at := keyPath{"keys", i}
		if k.Key == "" {
			v.add(at.to("key"), "is missing or empty")
		} else if other, taken := first[k.Key]; taken {
			v.add(at.to("key"), "duplicate key: the same as %s", other)
		} else {
			first[k.Key] = at.to("key")
		}
		v.headerValue(at.to("key"), k.Key)
		v.checkGrant(at, k)
	}
	for i, origin := range v.CORS.Origins {
		u, ok := parseURL(origin, "http", "https", "chrome-extension", "moz-extension", "safari-web-extension")
		if origin != "*" && (!ok || !strings.EqualFold(origin, u.Scheme+"://"+u.Host)) {
			v.add(keyPath{"cors", "origins", i}, `must be "*" or like https://app.example.com or chrome-extension://ID, with no path or final slash`)
		}
	}
}

// checkGrant checks what a key allows.
func (v *validator) checkGrant(at keyPath, k Key) {
	v.tenant(at.to("tenant"), k.Tenant)
	v.checkScope(at.to("models"), k.Models)
	if k.TenantHeader != "" {
		v.headerName(at.to("tenant_header"), k.TenantHeader)
		if k.Tenant != AnyTenant && !v.unread[at.to("tenant").String()] {
			v.add(at.to("tenant_header"), `is only for a key with tenant: "*"`)
		}
	}
	if k.Priority != "" {
		v.priority(at.to("priority"), k.Priority)
	}
	if k.MaxPriority != "" {
		v.priority(at.to("max_priority"), k.MaxPriority)
	}
	usual, known := v.Rank(k.Priority)
	if highest, _ := v.Rank(k.MaxPriority); known && usual < highest {
		v.add(at.to("priority"), "%q is above the key's max_priority, %q", k.Priority, k.MaxPriority)
	}
}

func (v *validator) tenant(at keyPath, name string) {
	if name == "" || len(name) > maxTenantBytes {
		v.add(at, "a tenant's name has from 1 to %d bytes", maxTenantBytes)
	}
}

func (v *validator) checkPlans() {
	for name, p := range v.Plans {
		at := keyPath{"plans", name}
		if name == "" {
			v.add(at, "a plan's name is empty")
		}
		if p.Priority != "" {
			v.priority(at.to("priority"), p.Priority)
		}
		v.checkScope(at.to("models"), p.Models)
		notNegative(v, at.to("max_queued"), p.MaxQueued)
		notNegative(v, at.to("budget", "daily_tokens"), p.Budget.DailyTokens)
		notNegative(v, at.to("budget", "monthly_tokens"), p.Budget.MonthlyTokens)
		notNegative(v, at.to("budget", "daily_usd"), p.Budget.DailyUSD)
		notNegative(v, at.to("budget", "monthly_usd"), p.Budget.MonthlyUSD)
		notNegative(v, at.to("limits", "rpm"), p.Limits.RPM)
		notNegative(v, at.to("limits", "tpm"), p.Limits.TPM)
		notNegative(v, at.to("limits", "concurrency"), p.Limits.Concurrency)
	}
	if v.DefaultPlan != "" {
		refersTo(v, keyPath{"default_plan"}, "plan", v.DefaultPlan, "plans", v.Plans)
	}
	for name, t := range v.Tenants {
		at := keyPath{"tenants", name}
		v.tenant(at, name)
		refersTo(v, at.to("plan"), "plan", t.Plan, "plans", v.Plans)
	}
}
