package litellm

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
)

// maxFallbacks is how many other names one name falls back on. It is the default of LiteLLM's max_fallbacks.
const maxFallbacks = 5

// fallbackList has the names to try in turn. Each is served, and none is repeated.
type fallbackList struct {
	setting
	names []string
}

// fallbackLists has the lists for one kind of failure, by the name that each is for.
type fallbackLists map[string]*fallbackList

// readLists reads a list of mappings from a name to its fallbacks. A name that only a pattern serves gets targets of its own.
func (r *routes) readLists(s setting) fallbackLists {
	bare := map[string]bool{}
	for name := range r.own {
		bare[withoutVendor(name)] = true
	}
	lists := fallbackLists{}
	for _, entry := range s.items() {
		for _, list := range entry.fields() {
			if targets := r.resolve(list.Key); targets != nil {
				r.own[list.Key] = targets
			} else if list.Key != "*" && !bare[list.Key] {
				list.remark("is left out, since no imported deployment has the name %q", list.Key)
				continue
			}
			r.addList(lists, list.Key, list)
		}
	}
	return lists
}

func (r *routes) addList(lists fallbackLists, name string, s setting) {
	if earlier := lists[name]; earlier != nil {
		s.remark("is left out, since %s overrides it", earlier.path)
		return
	}
	list, listed := &fallbackList{setting: s}, map[string]bool{}
	for _, item := range s.items() {
		next := item.text()
		if next == "" || strings.Contains(next, "*") || r.resolve(next) == nil {
			item.remark("is left out, since no imported deployment has the name %q", next)
		} else if !listed[next] {
			list.names, listed[next] = append(list.names, next), true
		}
	}
	lists[name] = list
}

// listFor returns the list that holds for a name, or nil. An alias with no list of its own has its model's.
func (r *routes) listFor(lists fallbackLists, name string) *fallbackList {
	model := cmp.Or(r.aliases[name], name)
	return cmp.Or(lists[name], lists[model], lists[withoutVendor(model)], lists["*"])
}

func withoutVendor(name string) string {
	prefix, rest, found := strings.Cut(name, "/")
	if _, isVendor := vendors[prefix]; found && isVendor {
		return rest
	}
	return name
}

// chain returns a name's targets in fallback order. Sluice has one order for every kind of failure, so the targets for a
// rejection come last, and all before them pass that rejection on.
func (r *routes) chain(name string) []target {
	chain, tried := r.resolve(name), []string{cmp.Or(r.aliases[name], name)}
	var follow func(lists fallbackLists, from string)
	follow = func(lists fallbackLists, from string) {
		list := r.listFor(lists, from)
		if list == nil {
			return
		}
		for _, next := range list.names {
			model := cmp.Or(r.aliases[next], next)
			if slices.Contains(tried, model) {
				continue
			}
			if len(tried) > maxFallbacks {
				list.remark("is cut short, since a name gets at most %d fallbacks; add more to its targets by hand", maxFallbacks)
				return
			}
			chain, tried = append(chain, r.resolve(next)...), append(tried, model)
			follow(lists, next)
		}
	}
	follow(r.general, name)
	for _, kind := range []struct {
		rejection string
		lists     fallbackLists
	}{{config.ContextLength, r.tooLong}, {config.ContentFilter, r.filtered}} {
		list := r.listFor(kind.lists, name)
		if list == nil {
			continue
		}
		list.remark("became later targets, which Sluice also tries after other failures")
		follow(kind.lists, name)
		for i := range len(chain) - 1 {
			chain[i].FallbackOn = append(slices.Clip(chain[i].FallbackOn), kind.rejection)
		}
	}
	return chain
}
