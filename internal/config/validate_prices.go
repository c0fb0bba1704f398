package config

import "github.com/sluice-llm/sluice/internal/prices"

func (v *validator) checkPriceList() {
	if _, valid := parseURL(v.PriceList, "http", "https"); prices.IsURL(v.PriceList) && !valid {
		v.add(keyPath{"price_list"}, "must be a file's path, or a URL that starts with http:// or https:// and names a host")
	}
}

func (v *validator) checkPricing(at keyPath, m Model) {
	notNegative(v, at.to("max_output"), m.MaxOutput)
	if m.PriceAs != "" && v.PriceList == "" {
		v.add(at.to("price_as"), "names an entry of the price list, but there is no price_list")
	}
	p := m.Price
	if p == nil {
		return
	}
	at = at.to("price")
	v.checkRates(at, map[string]*float64{
		"input": &p.Input, "output": &p.Output, "cache_read": p.CacheRead, "cache_write": p.CacheWrite,
		"cache_write_1h": p.CacheWrite1h, "web_search": p.WebSearch,
	})
	for _, variant := range p.variants() {
		if variant.Rates != nil {
			v.checkVariant(at.to(variant.key), variant)
		}
	}
}

func (v *validator) checkVariant(at keyPath, rates variant) {
	v.checkRates(at, map[string]*float64{"input": rates.Input, "output": rates.Output, "cache_read": rates.CacheRead})
	if rates.tier == "" {
		positive(v, at.to("above"), rates.Above)
	} else if rates.Above != 0 {
		v.add(at.to("above"), "is only for long_context")
	}
	if rates.Input == nil || rates.Output == nil {
		v.add(at, "needs both input and output")
	}
}

func (v *validator) checkRates(at keyPath, rates map[string]*float64) {
	for key, rate := range rates {
		if rate != nil {
			notNegative(v, at.to(key), *rate)
		}
	}
}
