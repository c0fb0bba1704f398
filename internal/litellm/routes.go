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

// routes works out the targets of each name that clients send.
type routes struct {
	*importer
	// own has each name's targets before any fallback, and byID the target of each deployment that has an id.
	own  map[string][]target
	byID map[string]target
	// patterns are the names with a *, longest first.
	patterns []string
	// aliases has the name that each alias stands for.
	aliases map[string]string

	general, tooLong, filtered fallbackLists
}

// route gives each name its own targets, and then those of its fallbacks.
func (im *importer) route(router, library setting) {
	r := routes{importer: im, own: map[string][]target{}, byID: map[string]target{}, aliases: map[string]string{}}
	groups := map[string][]*deployment{}
	for _, d := range im.deployments {
		groups[d.name] = append(groups[d.name], d)
		if _, taken := r.byID[d.id]; d.id != "" && !taken {
			r.byID[d.id] = d.target
		}
	}
	for _, name := range slices.Sorted(maps.Keys(groups)) {
		r.own[name] = im.targetsOf(groups[name])
		if strings.Contains(name, "*") {
			r.patterns = append(r.patterns, name)
		}
	}
	slices.SortStableFunc(r.patterns, func(a, b string) int { return len(b) - len(a) })

	either := func(key string) setting { return first(router.take(key), library.take(key)) }
	r.addAliases(either("model_group_alias"))
	r.general = r.readLists(either("fallbacks"))
	if defaults := either("default_fallbacks"); defaults.isSet() {
		r.addList(r.general, "*", defaults)
	}
	r.tooLong, r.filtered = r.readLists(either("context_window_fallbacks")), r.readLists(either("content_policy_fallbacks"))
	for name := range r.own {
		targets := r.chain(name)
		for i := range targets {
			if targets[i].Model == name {
				targets[i].Model = ""
			}
		}
		im.out.Models[name] = targets
	}
}

// addAliases gives each alias the targets of its model. An alias does not lead through another.
func (r *routes) addAliases(aliases setting) {
	added := map[string][]target{}
	for _, alias := range aliases.fields() {
		model := alias
		if alias.Kind == config.Mapping {
			model = alias.take("model")
			alias.leaveOutRest()
		}
		name := model.text()
		if targets := r.resolve(name); targets != nil && name != "" && !strings.Contains(name, "*") {
			added[alias.Key], r.aliases[alias.Key] = targets, name
		} else {
			alias.remark("is left out, since no imported deployment has its model")
		}
	}
	maps.Copy(r.own, added)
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
	isMember := map[member]bool{}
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
		if !isMember[m] {
			members, isMember[m] = append(members, m), true
		}
	}
	if len(members) == 1 {
		pooled.Provider, pooled.Model = members[0].Provider, cmp.Or(members[0].Model, pooled.Model)
		return pooled
	}
	pooled.Pool = im.poolNames.unique(cmp.Or(plainName(deployments[0].name), "all"), "-")
	im.out.Pools[pooled.Pool] = pool{members}
	return pooled
}

// resolve returns the targets of a name, of a deployment's id, or of the longest pattern that the name matches.
func (r *routes) resolve(name string) []target {
	if targets, exact := r.own[name]; exact {
		return slices.Clone(targets)
	}
	if t, isID := r.byID[name]; isID {
		return []target{t}
	}
	for _, pattern := range r.patterns {
		if _, matches := config.Refill(name, pattern, "*"); !matches {
			continue
		}
		targets := slices.Clone(r.own[pattern])
		for i, t := range targets {
			targets[i].Model, _ = config.Refill(name, pattern, t.Model)
		}
		return targets
	}
	return nil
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
