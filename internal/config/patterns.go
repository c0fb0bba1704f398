package config

import (
	"cmp"
	"strings"
)

// Refill rewrites a name from one pattern to another: "groq/llama" from "groq/*" to "meta/*" gives "meta/llama".
func Refill(name, from, to string) (refilled string, matches bool) {
	before, after, isPattern := strings.Cut(from, "*")
	rest, starts := strings.CutPrefix(name, before)
	middle, ends := strings.CutSuffix(rest, after)
	return strings.Replace(to, "*", middle, 1), isPattern && starts && ends
}

// modelFor is the provider's model for a client's name, which falls under the key route of Models.
func (t Target) modelFor(route, name string) string {
	model := t.Model
	if isPattern(model) {
		model, _ = Refill(name, route, model)
	}
	return cmp.Or(model, name)
}

// PassesNames reports whether clients choose the model that one of the target's members is asked for.
func (t Target) PassesNames(m Member) bool {
	model := m.ModelFor(t.Model)
	return model == "" || isPattern(model)
}

// ClientNames returns the names under which clients may reach a provider's model through a pattern.
func (c *Config) ClientNames(model string) []string {
	names := []string{model}
	for route, targets := range c.Models {
		for _, t := range targets {
			if name, matches := Refill(model, t.Model, route); matches {
				names = append(names, name)
			}
		}
	}
	return names
}

func (v *validator) checkTargetPattern(at keyPath, route, model string) {
	if isPattern(model) && (strings.Count(model, "*") > 1 || strings.Count(route, "*") != 1) {
		v.add(at.to("model"), "cannot be a pattern; leave it out to pass the client's name on, or give it and the name one * each")
	}
}
