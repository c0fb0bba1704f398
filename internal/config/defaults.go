package config

import (
	"cmp"
	"maps"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/prices"
)

const (
	apiOpenAI    = "openai"
	apiAzure     = "azure"
	apiAnthropic = "anthropic"

	openAIHost   = "api.openai.com"
	defaultBurst = time.Second
)

var vendorURLs = map[string]string{
	apiOpenAI:    "https://" + openAIHost + "/v1",
	apiAnthropic: "https://api.anthropic.com",
}

// Default returns every default, and no providers.
func Default() *Config {
	c := fixedDefaults()
	c.deriveDefaults(true)
	return c
}

// fixedDefaults are those that depend on no other setting. A file is read over them.
func fixedDefaults() *Config {
	return &Config{
		Listen:    "127.0.0.1:8080",
		DataDir:   "./data",
		NATS:      NATS{Replicas: 1, Sync: Sync{Interval: time.Second}},
		Providers: map[string]Provider{},
		Models:    map[string][]Target{},
		Priorities: []Priority{
			{Name: "urgent", Weight: 64},
			{Name: "high", Weight: 16},
			{Name: "normal", Weight: 4},
			{Name: "low", Weight: 1},
		},
		DefaultPriority: "normal",
		ListedPrices:    new(prices.Latest),
		Scheduling:      Weighted,
		Retry:           Retry{MaxAttempts: 5, Base: 500 * time.Millisecond, Cap: time.Minute, FallbackAfter: 5 * time.Second},
		Timeouts: Timeouts{
			Connect:   10 * time.Second,
			FirstByte: 10 * time.Minute,
			Silence:   5 * time.Minute,
			Call:      time.Hour,
			Flex:      20 * time.Minute,
			Shutdown:  25 * time.Second,
		},
		Jobs: Jobs{
			Lease:      30 * time.Second,
			ExpiresIn:  168 * time.Hour,
			Retention:  24 * time.Hour,
			MaxQueued:  1_000_000,
			MaxBody:    32 << 20,
			MaxWaiters: 20_000,
			MaxLanes:   512,

			MaxResponseIDs: 1_000_000,
		},
		Batches: Batches{MaxFile: 200 << 20, MaxLines: 50_000, Retention: 720 * time.Hour},
		Worker:  Worker{MaxCalls: 4096},
		Usage:   Usage{MaxBuffer: 1 << 30},
		Log:     Log{Level: "info", Format: "text"},
	}
}

// deriveDefaults fills in the defaults that depend on other settings. withURLs is false for a process
// without a worker: its base URLs were dropped as secrets, and must not turn into the vendors' own.
func (c *Config) deriveDefaults(withURLs bool) {
	for name, p := range c.Providers {
		p.API = cmp.Or(p.API, apiOpenAI)
		if withURLs && !p.usesCloudCredentials() { // a cloud's token must not go to a vendor
			p.BaseURL = cmp.Or(p.BaseURL, vendorURLs[p.API])
		}
		if p.Auth == AuthGoogle && p.API == apiOpenAI && p.Dialects == nil {
			p.Dialects = []string{"chat"} // Vertex AI has no Responses route
		}
		p.PricePrefix = cmp.Or(strings.TrimSuffix(p.PricePrefix, "/"), p.usualPricePrefix())
		p.TokenCounting = cmp.Or(p.TokenCounting, p.usualCounting())
		c.Providers[name] = p
	}
	if len(c.Models) == 0 {
		c.Models = impliedModels(c.Providers)
	}
	c.deriveWebhooks(nil)
	for i := range c.Keys {
		c.Keys[i].Tenant = cmp.Or(c.Keys[i].Tenant, "default")
	}
	if c.Jobs.MaxQueuedPerTenant == 0 && c.Jobs.MaxQueued > 0 {
		c.Jobs.MaxQueuedPerTenant = defaultTenantCap(c.Jobs.MaxQueued)
	}
}

// defaultTenantCap leaves a tenth of the queue for the other tenants.
func defaultTenantCap(maxQueued int) int { return maxQueued - maxQueued/10 }

func (p Provider) usualCounting() TokenCounting {
	if p.API == apiAnthropic {
		return CountActual
	}
	if u, err := url.Parse(p.BaseURL); err == nil && strings.EqualFold(u.Hostname(), openAIHost) {
		return CountLarger
	}
	return CountReserved
}

// impliedModels stands in for a missing models section. It serves each provider's listed models by
// their names. If there is only one provider, every other name goes there too.
func impliedModels(providers map[string]Provider) map[string][]Target {
	models := map[string][]Target{}
	for _, provider := range slices.Sorted(maps.Keys(providers)) {
		for model := range providers[provider].Models {
			models[model] = append(models[model], Target{Provider: provider})
		}
		if len(providers) == 1 {
			models["*"] = []Target{{Provider: provider}}
		}
	}
	return models
}
