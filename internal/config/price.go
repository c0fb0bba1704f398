package config

import (
	"cmp"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-llm/sluice/internal/prices"
)

// Price is in US dollars per million tokens. A rate that is left out follows from the others.
type Price struct {
	Input  float64 `yaml:"input"`
	Output float64 `yaml:"output"`
	// CacheRead and CacheWrite default to Input, and CacheWrite1h to twice Input.
	CacheRead    *float64 `yaml:"cache_read"`
	CacheWrite   *float64 `yaml:"cache_write"`
	CacheWrite1h *float64 `yaml:"cache_write_1h"`
	// WebSearch is per thousand searches. It defaults to the price list's fee.
	WebSearch *float64 `yaml:"web_search"`
	// Batch and Flex default to half of the rates above.
	Batch       *Rates `yaml:"batch"`
	Flex        *Rates `yaml:"flex"`
	Priority    *Rates `yaml:"priority"`
	LongContext *Rates `yaml:"long_context"`
}

// Rates are a price on another tier, or for a long prompt. The cache rates change in step with Input.
type Rates struct {
	// Above is only for long_context: a call with more input tokens than this has these rates for all of its tokens.
	Above     int64    `yaml:"above"`
	Input     *float64 `yaml:"input"`
	Output    *float64 `yaml:"output"`
	CacheRead *float64 `yaml:"cache_read"`
}

// PriceOf returns the price and the largest answer of a provider's model, named as Sluice sends it. What the
// configuration says wins over the price list. A pool has no price, since its members' prices differ.
func (c *Config) PriceOf(provider, model string) prices.Model {
	p, known := c.Providers[provider]
	if !known {
		return prices.Model{}
	}
	own := p.Models[model]
	var m prices.Model
	if list := c.ListedPrices.List(); own.PriceAs != "" {
		m = list.Find(own.PriceAs)
	} else if list != nil {
		m = list.Find(p.PricePrefix+"/"+model, provider+"/"+model, p.API+"/"+model, model)
	}
	m.MaxOutput, m.ChargesWrites = cmp.Or(own.MaxOutput, m.MaxOutput), p.API == apiAnthropic
	if own.Price == nil {
		return m
	}
	if own.Price.WebSearch != nil {
		m.SearchUSD = *own.Price.WebSearch / 1000
	}
	return m.WithRates(own.Price.rates()...)
}

// Cost returns the price in US dollars of a call on the standard tier, or nil for a model without one.
// input includes the cache tokens, and each token is priced once.
func (c *Config) Cost(provider, model string, input, output, cacheRead, cacheWrite int64) *float64 {
	price := c.PriceOf(provider, model)
	if !price.Priced() {
		return nil
	}
	return new(price.Cost(prices.Usage{Input: input, Output: output, CacheRead: cacheRead, CacheWrite: cacheWrite}).USD)
}

// variant is one of a price's further sets of rates.
type variant struct {
	key, tier string
	*Rates
}

func (p *Price) variants() [4]variant {
	return [...]variant{{"batch", prices.Batch, p.Batch}, {"flex", prices.Flex, p.Flex}, {"priority", prices.Priority, p.Priority}, {"long_context", "", p.LongContext}}
}

func (p *Price) rates() []prices.Rates {
	all := []prices.Rates{{Input: p.Input, Output: p.Output, CacheRead: p.CacheRead, CacheWrite: p.CacheWrite, CacheWrite1h: p.CacheWrite1h}}
	for _, v := range p.variants() {
		if v.Rates != nil {
			all = append(all, prices.Rates{Tier: v.tier, Above: v.Above, Input: *v.Input, Output: *v.Output, CacheRead: v.CacheRead})
		}
	}
	return all
}

// pricePrefixes has the price list's prefix for the hosts that speak OpenAI's API at their own prices.
var pricePrefixes = map[string]string{
	"generativelanguage.googleapis.com": "gemini", "openrouter.ai": "openrouter", "api.groq.com": "groq",
	"api.mistral.ai": "mistral", "api.deepseek.com": "deepseek", "api.x.ai": "xai", "api.cerebras.ai": "cerebras",
	"api.together.xyz": "together_ai", "api.fireworks.ai": "fireworks_ai", "api.deepinfra.com": "deepinfra",
}

func (p Provider) usualPricePrefix() string {
	switch p.Auth {
	case AuthGoogle:
		return "vertex_ai"
	case AuthAWS:
		return "bedrock"
	}
	u, err := url.Parse(p.BaseURL)
	if err != nil {
		return ""
	}
	return pricePrefixes[strings.ToLower(u.Hostname())]
}

// PriceListAt returns where the price list is, for a configuration that was read from that file. A relative path that
// leads nowhere from the working directory is taken from the file's folder.
func (c *Config) PriceListAt(file string) string {
	if c.PriceList == "" || prices.IsURL(c.PriceList) || filepath.IsAbs(c.PriceList) {
		return c.PriceList
	}
	if _, err := os.Stat(c.PriceList); err == nil {
		return c.PriceList
	}
	return filepath.Join(filepath.Dir(file), c.PriceList)
}
