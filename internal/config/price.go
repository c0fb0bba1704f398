package config

// Cost returns a call's price in US dollars, or nil for a model without one.
// input includes the cache tokens, and each token is priced once.
func (c *Config) Cost(provider, model string, input, output, cacheRead, cacheWrite int64) *float64 {
	price := c.Providers[provider].Models[model].Price
	if price == nil {
		return nil
	}
	// The counts come from a provider, and a wrong one must not turn into a credit.
	output, cacheRead, cacheWrite = max(output, 0), max(cacheRead, 0), max(cacheWrite, 0)
	fresh := max(float64(input)-float64(cacheRead)-float64(cacheWrite), 0)
	perMillion := fresh*price.Input +
		float64(output)*price.Output +
		float64(cacheRead)*price.orInput(price.CacheRead) +
		float64(cacheWrite)*price.orInput(price.CacheWrite)
	return new(perMillion / 1e6)
}

func (p *Price) orInput(cachePrice *float64) float64 {
	if cachePrice == nil {
		return p.Input
	}
	return *cachePrice
}
