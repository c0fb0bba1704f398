package config

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Quota names the quota that a provider's model draws on: "provider/model", or "provider" for the
// limits that its models share. fixed is false for a model that the configuration does not name, and
// that a caller reaches through a pattern. For a pool it names the queue.
func (c *Config) Quota(provider, model string) (name string, fixed bool) {
	name = c.QuotaName(provider, model)
	return name, name == provider || c.Names(provider, model)
}

// QuotaName returns only the name that Quota does, which is faster.
func (c *Config) QuotaName(provider, model string) string {
	if p := c.Providers[provider]; !p.Models[model].Limits.anySet() && p.Limits.anySet() {
		return provider
	}
	return provider + "/" + model
}

// LimitsOf returns the configured limits that a provider's model draws on.
func (c *Config) LimitsOf(provider, model string) Limits {
	p := c.Providers[provider]
	if own := p.Models[model].Limits; own.anySet() {
		return own
	}
	return p.Limits
}

// Names says whether the configuration names a provider's or a pool's model. Callers can reach others through a pattern.
func (c *Config) Names(provider, model string) bool {
	_, listed := c.Providers[provider].Models[model]
	pool, _ := c.PoolOf(provider)
	return listed || c.isTarget(provider, model) ||
		slices.ContainsFunc(pool.Members, func(m Member) bool { return m.Model == "" && c.Names(m.Provider, model) })
}

// NamedModels yields each provider and model that the configuration names, in no order, and some more than once.
func (c *Config) NamedModels() iter.Seq2[string, string] {
	return func(yield func(provider, model string) bool) {
		for provider, p := range c.Providers {
			for model := range p.Models {
				if !yield(provider, model) {
					return
				}
			}
		}
		for name, targets := range c.Models {
			for _, t := range targets {
				for _, member := range c.Members(t) {
					if model := member.ModelFor(t.fixedModel(name)); model != "" && !yield(member.Provider, model) {
						return
					}
				}
			}
		}
	}
}

// FixedQuotas returns, sorted, the quotas that the configuration names.
func (c *Config) FixedQuotas() []string {
	var names []string
	for provider, p := range c.Providers {
		if p.Limits.anySet() {
			names = append(names, provider)
		}
	}
	for provider, model := range c.NamedModels() {
		names = append(names, c.QuotaName(provider, model))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// QuotaLimits returns a quota's provider and limits, with Burst filled in.
// ok is false if the provider is unknown.
func (c *Config) QuotaLimits(name string) (provider string, l Limits, ok bool) {
	provider, model, ofModel := strings.Cut(name, "/")
	p, ok := c.Providers[provider]
	if !ok {
		return "", Limits{}, false
	}
	l = p.Limits
	if ofModel {
		l = p.Models[model].Limits
	}
	l.Burst = cmp.Or(l.Burst, p.Limits.Burst, defaultBurst)
	return provider, l, true
}

// anySet says whether any limit is set. Burst alone limits nothing.
func (l Limits) anySet() bool { return l != Limits{Burst: l.Burst} }

func (c *Config) isTarget(provider, model string) bool {
	for name, targets := range c.Models {
		for _, t := range targets {
			if c.leadsTo(t, t.fixedModel(name), provider, model) {
				return true
			}
		}
	}
	return false
}

// leadsTo reports whether asking a target for a model reaches the given provider or pool with the given model, either
// directly or through one of the target's members.
func (c *Config) leadsTo(t Target, asked, provider, model string) bool {
	if t.Pool == "" {
		return t.Provider == provider && asked == model
	}
	if pool, isPool := PoolName(provider); isPool {
		return t.Pool == pool && asked == model
	}
	return slices.ContainsFunc(c.Pools[t.Pool].Members, func(m Member) bool { return m.Provider == provider && m.ModelFor(asked) == model })
}

// fixedModel is the provider's model for a target listed under name, or empty if clients choose it.
func (t Target) fixedModel(name string) string {
	if model := cmp.Or(t.Model, name); !isPattern(model) {
		return model
	}
	return ""
}
