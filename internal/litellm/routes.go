package litellm

import (
	"cmp"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
)

// maxFallbacks is how many other names LiteLLM tries for one call.
const maxFallbacks = 5

// routes has each name's own targets, and the lists of names to fall back on, by the name that they are for.
type routes struct {
	*importer
	own                        map[string][]target
	general, tooLong, filtered map[string]setting
}

// route gives each name its own targets, and then those of its fallbacks.
func (im *importer) route(router, library setting) {
	r := routes{importer: im, own: map[string][]target{}}
	groups := map[string][]*deployment{}
	for _, d := range im.deployments {
		groups[d.name] = append(groups[d.name], d)
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		r.own[name] = im.targetsOf(groups[name])
	}
	either := func(key string) setting { return first(router.take(key), library.take(key)) }
	r.general, r.tooLong, r.filtered = r.lists(either("fallbacks")), r.lists(either("context_window_fallbacks")), r.lists(either("content_policy_fallbacks"))
	if defaults := either("default_fallbacks"); defaults.isSet() && r.general["*"].Node == nil {
		r.general["*"] = defaults
	}
	for name := range r.own {
		im.out.Models[name] = r.chain(name)
	}
	for _, alias := range either("model_group_alias").fields() {
		name := alias
		if alias.Kind == config.Mapping {
			name = alias.take("model")
			alias.leaveOutRest()
		}
		if chain := r.chain(name.text()); len(chain) > 0 {
			im.out.Models[alias.Key] = chain
		} else {
			alias.remark("is left out, since no imported deployment has its model")
		}
	}
	for name, targets := range im.out.Models {
		for i := range targets {
			if targets[i].Model == name {
				targets[i].Model = ""
			}
		}
	}
}

// targetsOf returns a target for each order among the deployments of one name.
func (im *importer) targetsOf(group []*deployment) (targets []target) {
	slices.SortStableFunc(group, func(a, b *deployment) int { return cmp.Compare(a.order, b.order) })
	for len(group) > 0 {
		n := 1
		for n < len(group) && group[n].order == group[0].order {
			n++
		}
		targets, group = append(targets, im.pool(group[:n])), group[n:]
	}
	return targets
}

// pool returns one target for deployments that share their work.
func (im *importer) pool(deployments []*deployment) target {
	pooled := target{Drop: deployments[0].target.Drop, Set: deployments[0].target.Set}
	var members []member
	for _, d := range deployments {
		m := member{d.target.Provider, d.target.Model}
		if strings.Contains(m.Model, "*") {
			pooled.Model = cmp.Or(pooled.Model, m.Model)
			if m.Model != pooled.Model {
				d.entry.remark("is left out: the members of a pool cannot have different patterns for their models")
				continue
			}
			m.Model = ""
		}
		if !reflect.DeepEqual(d.target.Set, pooled.Set) || !slices.Equal(d.target.Drop, pooled.Drop) {
			pooled.Set, pooled.Drop = nil, nil
			d.entry.remark("the extra_body and dropped parameters of %q are left out, since its deployments differ in them", d.name)
		}
		if !slices.Contains(members, m) {
			members = append(members, m)
		}
	}
	if len(members) == 1 {
		pooled.Provider, pooled.Model = members[0].Provider, cmp.Or(members[0].Model, pooled.Model)
		return pooled
	}
	pooled.Pool = unique(cmp.Or(plainName(deployments[0].name), "all"), "-", im.out.Pools)
	im.out.Pools[pooled.Pool] = pool{members}
	return pooled
}

// lists reads a list of mappings from a name to its fallbacks. A name that only a pattern serves gets an entry of its own.
func (r *routes) lists(s setting) map[string]setting {
	lists := map[string]setting{}
	for _, entry := range s.items() {
		for _, list := range entry.fields() {
			lists[list.Key] = list
			if targets := r.resolve(list.Key); targets != nil {
				r.own[list.Key] = targets
			} else if list.Key != "*" {
				list.remark("is left out, since no imported deployment has the name %q", list.Key)
			}
		}
	}
	return lists
}

// resolve returns the targets of a name, of the longest pattern that it matches, or of a deployment's id.
func (r *routes) resolve(name string) []target {
	if targets, exact := r.own[name]; exact {
		return slices.Clone(targets)
	}
	if i := slices.IndexFunc(r.deployments, func(d *deployment) bool { return d.id == name && d.id != "" }); i >= 0 {
		return []target{r.deployments[i].target}
	}
	var best string
	var targets []target
	for _, pattern := range slices.Sorted(maps.Keys(r.own)) {
		if _, matches := config.Refill(name, pattern, "*"); matches && len(pattern) > len(best) {
			best, targets = pattern, slices.Clone(r.own[pattern])
		}
	}
	for i, t := range targets {
		targets[i].Model, _ = config.Refill(name, best, t.Model)
	}
	return targets
}

// chain returns a name's targets in fallback order. Sluice has one order for every kind of failure, so the targets for a
// rejection come last, and all before them pass that rejection on.
func (r *routes) chain(name string) []target {
	chain, tried := r.resolve(name), []string{name}
	if chain == nil {
		return nil
	}
	var follow func(lists map[string]setting, from string) (added []target)
	follow = func(lists map[string]setting, from string) (added []target) {
		list := cmp.Or(lists[from], lists["*"])
		if list.Node == nil {
			return nil
		}
		for _, item := range list.items() {
			next := item.text()
			targets := r.resolve(next)
			if targets == nil || strings.Contains(next, "*") {
				item.remark("is left out, since no imported deployment has the name %q", next)
			} else if !slices.Contains(tried, next) && len(tried) <= maxFallbacks {
				tried = append(tried, next)
				added = slices.Concat(added, targets, follow(lists, next))
			}
		}
		return added
	}
	chain = append(chain, follow(r.general, name)...)
	for _, kind := range []struct {
		rejection string
		lists     map[string]setting
	}{{config.ContextLength, r.tooLong}, {config.ContentFilter, r.filtered}} {
		list := cmp.Or(kind.lists[name], kind.lists["*"])
		if list.Node == nil {
			continue
		}
		list.remark("became later targets, which Sluice also tries after other failures")
		chain = append(chain, follow(kind.lists, name)...)
		for i := range len(chain) - 1 {
			chain[i].FallbackOn = append(slices.Clip(chain[i].FallbackOn), kind.rejection)
		}
	}
	return chain
}

func (im *importer) setRetries(router, library setting) {
	const mostRetries, usualCall = 100, time.Hour
	if retries := first(router.take("num_retries"), library.take("num_retries")).number(); retries != nil {
		im.out.Retry.MaxAttempts = int(min(*retries, mostRetries)) + 1
	}
	// LiteLLM's time-out is for each read, so a long stream outlasts it.
	if seconds := first(router.take("timeout"), library.take("request_timeout")).numberOrZero(); seconds > 0 {
		im.out.Timeouts.FirstByte = string(newDecimal(math.Min(math.Max(seconds, 0.001), 1e6))) + "s"
		if seconds > usualCall.Seconds() {
			im.out.Timeouts.Call = im.out.Timeouts.FirstByte
		}
	}
}
