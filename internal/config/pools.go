package config

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

const (
	// poolMark tells a pool's name from a provider's, in fields that can hold either.
	poolMark            = "@"
	defaultAffinityWait = 2 * time.Second
)

// Pool is one target whose members share the work.
type Pool struct {
	// AffinityWait is how long a conversation waits for its own member before another may take it. Longer keeps
	// more prompts on their cache, and adds that much to a wait. Zero turns affinity off. Default 2s.
	AffinityWait *time.Duration `yaml:"affinity_wait"`
	Members      []Member       `yaml:"members"`
}

// Member is a provider in a pool.
type Member struct {
	Provider string `yaml:"provider"`
	// Model is the provider's name for it. Empty takes the target's, or else the client's.
	Model string `yaml:"model"`
	// OverflowAfter, if set, makes it take only jobs that have waited so long.
	OverflowAfter *time.Duration `yaml:"overflow_after"`
}

// Affinity is AffinityWait with its default.
func (p Pool) Affinity() time.Duration {
	if p.AffinityWait == nil {
		return defaultAffinityWait
	}
	return *p.AffinityWait
}

// Key identifies a member within its pool, even if the members are reordered.
func (m Member) Key() string { return m.Provider + "/" + m.Model }

// ModelFor is the member's name for a model that its pool is asked for.
func (m Member) ModelFor(model string) string { return cmp.Or(m.Model, model) }

// Overflow reports whether the member takes only jobs that have waited.
func (m Member) Overflow() bool { return m.OverflowAfter != nil }

// Name is the target's provider or, marked with "@", its pool.
func (t Target) Name() string {
	if t.Pool != "" {
		return poolMark + t.Pool
	}
	return t.Provider
}

// PoolName takes the mark off a target's Name, and reports whether it is a pool's.
func PoolName(name string) (pool string, isPool bool) { return strings.CutPrefix(name, poolMark) }

// PoolOf returns the pool that a target's Name stands for, if the configuration has it.
func (c *Config) PoolOf(name string) (Pool, bool) {
	name, isPool := PoolName(name)
	if !isPool {
		return Pool{}, false
	}
	pool, found := c.Pools[name]
	return pool, found
}

// Members lists where a target's jobs can run. A provider is its own only member.
func (c *Config) Members(t Target) []Member {
	if t.Pool != "" {
		return c.Pools[t.Pool].Members
	}
	return []Member{{Provider: t.Provider}}
}

// PoolModels returns, sorted, the models that targets ask a pool for, and whether a pattern lets callers ask for others.
func (c *Config) PoolModels(pool string) (named []string, byPattern bool) {
	for name, targets := range c.Models {
		for _, t := range targets {
			switch model := t.fixedModel(name); {
			case t.Pool != pool:
			case model == "":
				byPattern = true
			default:
				named = append(named, model)
			}
		}
	}
	slices.Sort(named)
	return slices.Compact(named), byPattern
}

// SendsTo reports whether a caller's model name reaches a pool under that name, at any priority.
func (c *Config) SendsTo(model, pool string) bool {
	return slices.ContainsFunc(c.route(model), func(t Target) bool { return t.Pool == pool && cmp.Or(t.Model, model) == model })
}

// Has reports whether the configuration has the provider or the pool that a target's Name stands for.
func (c *Config) Has(name string) bool {
	_, isProvider := c.Providers[name]
	_, isPool := c.PoolOf(name)
	return isProvider || isPool
}

// TargetNames returns the Name of every provider and pool, sorted.
func (c *Config) TargetNames() []string {
	names := slices.Collect(maps.Keys(c.Providers))
	for pool := range c.Pools {
		names = append(names, poolMark+pool)
	}
	slices.Sort(names)
	return names
}
