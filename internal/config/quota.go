package config

import (
	"cmp"
	"iter"
	"slices"
	"strings"
)

// Quota names the quota that a provider's model draws on: "provider/model", or "provider" for the
// limits that its models share. fixed is false for a model that the configuration does not name, and
// that a caller reaches through a pattern.
func (c *Config) Quota(provider, model string) (name string, fixed bool) {
	p := c.Providers[provider]
	if !p.Models[model].Limits.anySet() && p.Limits.anySet() {
		return provider, true
	}
	return provider + "/" + model, c.Names(provider, model)
}

// Names says whether the configuration names a provider's model. Callers can reach others through a pattern.
func (c *Config) Names(provider, model string) bool {
	_, listed := c.Providers[provider].Models[model]
	return listed || c.isTarget(provider, model)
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
				if model := t.fixedModel(name); model != "" && !yield(t.Provider, model) {
					return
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
		name, _ := c.Quota(provider, model)
		names = append(names, name)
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
			if t.Provider == provider && t.fixedModel(name) == model {
				return true
			}
		}
	}
	return false
}

// fixedModel is the provider's model for a target listed under name, or empty if clients choose it.
func (t Target) fixedModel(name string) string {
	if t.Model != "" || isPattern(name) {
		return t.Model
	}
	return name
}
