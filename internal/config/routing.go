package config

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strings"
)

// Targets returns where a model name is served for a priority, in fallback order and with each
// Model filled in. It is nil for an unknown name, and empty if no target takes that priority.
func (c *Config) Targets(model, priority string) []Target {
	route := c.routeName(model)
	all := c.Models[route]
	if all == nil {
		return nil
	}
	targets := make([]Target, 0, len(all))
	for _, t := range all {
		if len(t.Priorities) == 0 || slices.Contains(t.Priorities, priority) {
			t.Model = t.modelFor(route, model)
			targets = append(targets, t)
		}
	}
	return targets
}

// Serves says whether a model name has targets, at any priority.
func (c *Config) Serves(model string) bool { return c.route(model) != nil }

// Rank returns a priority's place, 0 being the highest.
func (c *Config) Rank(priority string) (int, bool) {
	rank := slices.IndexFunc(c.Priorities, func(p Priority) bool { return p.Name == priority })
	return rank, rank >= 0
}

// RunsAt is the priority that a job runs at: its own, or the default if that is no longer configured.
func (c *Config) RunsAt(priority string) Priority { return c.Priorities[c.RankOf(priority)] }

// RankOf is the rank of the priority that a job runs at.
func (c *Config) RankOf(priority string) int {
	rank, known := c.Rank(priority)
	if !known {
		rank, _ = c.Rank(c.DefaultPriority)
	}
	return rank
}

// Lists says whether any model name has that model at that provider or pool as a target, or as a member of one.
func (c *Config) Lists(provider, model string) bool {
	leadsThere := func(name string) bool {
		route := c.routeName(name)
		return slices.ContainsFunc(c.Models[route], func(t Target) bool { return c.leadsTo(t, t.modelFor(route, name), provider, model) })
	}
	return c.isTarget(provider, model) || slices.ContainsFunc(c.ClientNames(model), leadsThere)
}

// ServesByName reports whether a model name has targets other than through the catch-all pattern "*".
func (c *Config) ServesByName(model string) bool {
	name := c.routeName(model)
	return name != "" && name != "*"
}

func (c *Config) route(model string) []Target { return c.Models[c.routeName(model)] }

// routeName is the key of Models that a client's name falls under, or empty.
func (c *Config) routeName(model string) string {
	if _, exact := c.Models[model]; exact || model == "" {
		return model
	}
	best := ""
	for name := range c.Models {
		if isPattern(name) && matches(name, model) && (best == "" || moreSpecific(name, best)) {
			best = name
		}
	}
	return best
}

func isPattern(name string) bool { return strings.Contains(name, "*") }

// matches lets * stand for any text. path.Match would stop at the slash in meta-llama/Llama-3.
func matches(pattern, name string) bool {
	prefix, pattern, _ := strings.Cut(pattern, "*")
	name, ok := strings.CutPrefix(name, prefix)
	for ok {
		part, rest, more := strings.Cut(pattern, "*")
		if !more {
			return strings.HasSuffix(name, part)
		}
		_, name, ok = strings.Cut(name, part)
		pattern = rest
	}
	return false
}

// moreSpecific prefers the pattern with more fixed text, then the one with the longer prefix.
func moreSpecific(a, b string) bool {
	return cmp.Or(
		cmp.Compare(len(a)-strings.Count(a, "*"), len(b)-strings.Count(b, "*")),
		cmp.Compare(strings.Index(a, "*"), strings.Index(b, "*")),
		cmp.Compare(b, a),
	) > 0
}

// RoutesDigest is the same for two configurations in which every model name has the same targets.
func (c *Config) RoutesDigest() string {
	members := map[string][]string{}
	for name, pool := range c.Pools {
		for _, member := range pool.Members {
			members[name] = append(members[name], member.Key())
		}
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q%q", c.Models, members)) // fmt sorts a map's keys
	return hex.EncodeToString(sum[:8])
}
