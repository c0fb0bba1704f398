package config

import (
	"maps"
	"net/http"
	"slices"
	"strings"
	"unicode"
)

func (v *validator) checkProviders() {
	if len(v.Providers) == 0 && (v.roles.Edge || v.roles.Worker) {
		v.add(keyPath{"providers"}, "at least one provider is needed")
	}
	for name, p := range v.Providers {
		at := keyPath{"providers", name}
		v.oneOf(at.to("api"), p.API, apiOpenAI, apiAzure, apiAnthropic)
		v.oneOf(at.to("token_counting"), string(p.TokenCounting),
			string(CountReserved), string(CountLarger), string(CountActual))
		v.checkConnection(at, p)
		v.checkAuth(at, p)
		v.checkDialects(at.to("dialects"), p.Dialects)
		v.checkLimits(at.to("limits"), p.Limits)
		v.checkBatch(at.to("batch"), p.Batch)
		for model, m := range p.Models {
			v.checkModel(at.to("models", model), model, m)
		}
		if !plainName.MatchString(name) {
			v.add(at, "a provider's name may hold only letters, digits and _ . -")
		}
	}
}

func (v *validator) checkConnection(at keyPath, p Provider) {
	if p.BaseURL == "" {
		if p.API == apiAzure && v.roles.Worker {
			v.add(at.to("base_url"), "is needed for azure, like https://NAME.openai.azure.com")
		}
	} else if _, ok := parseURL(p.BaseURL, "http", "https"); !ok {
		v.add(at.to("base_url"), "must be a URL that starts with http:// or https:// and names a host")
	}
	if p.APIKey != "" && p.APIKeyFile != "" {
		v.add(at.to("api_key_file"), "give api_key or api_key_file, not both")
	}
	v.headerValue(at.to("api_key"), p.APIKey)

	seen := map[string]bool{}
	for _, name := range slices.Sorted(maps.Keys(p.Headers)) {
		at, canonical := at.to("headers", name), http.CanonicalHeaderKey(name)
		v.headerName(at, name)
		v.headerValue(at, p.Headers[name])
		if seen[canonical] {
			v.add(at, "duplicate header: names differ only in case")
		}
		seen[canonical] = true
	}
}

func (v *validator) headerName(at keyPath, name string) {
	if !plainName.MatchString(name) {
		v.add(at, "a header's name may hold only letters, digits and _ . -")
	}
}

func (v *validator) headerValue(at keyPath, value string) {
	if strings.ContainsFunc(value, unicode.IsControl) {
		v.add(at, "holds a line break or a control character, which a header cannot carry")
	}
}

func (v *validator) checkModel(at keyPath, name string, m Model) {
	if name == "" || isPattern(name) {
		v.add(at, "must be one model's exact name; patterns belong in the top-level models")
	}
	v.checkLimits(at.to("limits"), m.Limits)
	v.checkPricing(at, m)
}

func (v *validator) checkLimits(at keyPath, l Limits) {
	notNegative(v, at.to("rpm"), l.RPM)
	notNegative(v, at.to("tpm"), l.TPM)
	notNegative(v, at.to("input_tpm"), l.InputTPM)
	notNegative(v, at.to("output_tpm"), l.OutputTPM)
	notNegative(v, at.to("rpd"), l.RPD)
	notNegative(v, at.to("concurrency"), l.Concurrency)
	notNegative(v, at.to("burst"), l.Burst)
}

func (v *validator) checkModels() {
	if len(v.Models) == 0 && len(v.Providers) > 1 {
		v.add(keyPath{"models"}, "with several providers, say which model names go to which")
	}
	for name, targets := range v.Models {
		at := keyPath{"models", name}
		if name == "" {
			v.add(at, "a model's name is empty")
		}
		if len(targets) == 0 {
			v.add(at, "needs at least one target, like [{provider: main}]")
		}
		for i, t := range targets {
			v.checkTarget(at.to(i), t)
			v.checkTargetPattern(at.to(i), name, t.Model)
		}
	}
}

func (v *validator) checkTarget(at keyPath, t Target) {
	switch {
	case t.Pool == "":
		v.checkProviderName(at, t.Provider)
	case t.Provider != "":
		v.add(at.to("pool"), "give provider or pool, not both")
	default:
		refersTo(v, at.to("pool"), "pool", t.Pool, "pools", v.Pools)
	}
	for i, priority := range t.Priorities {
		v.priority(at.to("priorities", i), priority)
	}
	notNegative(v, at.to("max_wait"), t.MaxWait)
	for i, rejection := range t.FallbackOn {
		v.oneOf(at.to("fallback_on", i), rejection, ContextLength, ContentFilter)
	}
	v.checkEdits(at, t)
	v.checkTier(at, t)
}

func (v *validator) checkProviderName(at keyPath, provider string) {
	if provider == "" {
		v.add(at.to("provider"), "is needed")
	}
	refersTo(v, at.to("provider"), "provider", provider, "providers", v.Providers)
}

func (v *validator) checkDialects(at keyPath, dialects []string) {
	if dialects != nil && len(dialects) == 0 {
		v.add(at, "needs at least one of chat, responses and messages")
	}
	for i, dialect := range dialects {
		v.oneOf(at.to(i), dialect, "chat", "responses", "messages")
	}
}
