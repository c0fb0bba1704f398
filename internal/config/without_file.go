package config

import (
	"errors"
	"fmt"
	"slices"
	"strings"
)

// forUpstream sends every model name to one OpenAI-compatible server, the provider "upstream".
func forUpstream(baseURL, apiKey string, limits Limits) (*Config, error) {
	if baseURL == "" {
		return nil, errors.New("the upstream's URL is empty")
	}
	c := Default()
	c.Providers["upstream"] = Provider{BaseURL: baseURL, APIKey: strings.TrimSpace(apiKey), Limits: limits}
	if err := c.Validate(AllRoles); err != nil {
		return nil, err
	}
	return c, nil
}

// ForUpstreams sends every model name to one or more OpenAI-compatible servers. Several become the providers
// "upstream-1", "upstream-2" and so on, in the pool "upstream". Each has the key, and the limits to itself.
func ForUpstreams(baseURLs []string, apiKey string, limits Limits) (*Config, error) {
	if len(baseURLs) == 1 {
		return forUpstream(baseURLs[0], apiKey, limits)
	}
	c := Default()
	var pool Pool
	for i, baseURL := range baseURLs {
		if baseURL == "" {
			return nil, fmt.Errorf("the URL of upstream %d is empty", i+1)
		}
		// The error has numbers, since a URL can hold a secret.
		sameURL := func(other string) bool {
			return strings.EqualFold(strings.TrimRight(other, "/"), strings.TrimRight(baseURL, "/"))
		}
		if first := slices.IndexFunc(baseURLs, sameURL); first < i {
			return nil, fmt.Errorf("upstreams %d and %d have the same URL; name each server once", first+1, i+1)
		}
		name := fmt.Sprint("upstream-", i+1)
		c.Providers[name] = Provider{BaseURL: baseURL, APIKey: strings.TrimSpace(apiKey), Limits: limits}
		pool.Members = append(pool.Members, Member{Provider: name})
	}
	c.Pools = map[string]Pool{"upstream": pool}
	c.Models["*"] = []Target{{Pool: "upstream"}}
	if err := c.Validate(AllRoles); err != nil {
		return nil, err
	}
	return c, nil
}

// FromEnvironment serves the vendors whose key is in OPENAI_API_KEY or ANTHROPIC_API_KEY, and
// reports whether there is any. It ignores OPENAI_BASE_URL, which clients point at Sluice itself.
func FromEnvironment(lookupEnv func(string) (string, bool)) (*Config, bool) {
	c := Default()
	if key, _ := lookupEnv("ANTHROPIC_API_KEY"); strings.TrimSpace(key) != "" {
		c.Providers["anthropic"] = Provider{API: apiAnthropic, APIKey: strings.TrimSpace(key)}
		c.Models["claude-*"] = []Target{{Provider: "anthropic"}}
		c.Models["*"] = []Target{{Provider: "anthropic"}}
	}
	if key, _ := lookupEnv("OPENAI_API_KEY"); strings.TrimSpace(key) != "" {
		c.Providers["openai"] = Provider{API: apiOpenAI, APIKey: strings.TrimSpace(key)}
		c.Models["*"] = []Target{{Provider: "openai"}}
	}
	if len(c.Providers) == 0 {
		return nil, false
	}
	c.deriveDefaults(true)
	return c, true
}

// ForSimulated serves only the model "simulated", so that no real name gets a made-up answer.
func ForSimulated(baseURL string) *Config {
	c := Default()
	c.Providers["simulated"] = Provider{BaseURL: baseURL}
	c.Models["simulated"] = []Target{{Provider: "simulated"}}
	c.deriveDefaults(true)
	return c
}
