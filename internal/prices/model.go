// Package prices works out what a call costs, from a model's configured price or from a price list in LiteLLM's
// format. config.Config.PriceOf finds the Model for a provider and a model's name.
package prices

import (
	"cmp"
	"slices"
)

const million = 1e6

// Model is what is known of one model's price and size. The zero Model has neither.
type Model struct {
	// ListedAs is the name of its entry in the price list, if it has one.
	ListedAs string
	// Configured says that its rates are the configuration's, and not the list's.
	Configured bool
	// MaxOutput is the most tokens that one answer can have, or 0 if that is not known.
	MaxOutput int64
	// SearchUSD is the fee for one web search.
	SearchUSD float64
	// ChargesWrites says that its provider bills cache writes even if the price states no rate for them.
	ChargesWrites bool

	rates rates
	// searchOnce is set if a call pays for one search, however many it runs.
	searchOnce bool
	// fastFactor and usFactor multiply all rates. Zero means 1.
	fastFactor, usFactor float64
}

// Rates are in US dollars per million tokens, for the calls on Tier whose prompt has more than Above tokens.
// Those that are nil follow from the model's other rates.
type Rates struct {
	Tier                                string
	Above                               int64
	Input, Output                       float64
	CacheRead, CacheWrite, CacheWrite1h *float64
}

// WithRates returns the model with configured rates in place of all that the list has.
func (m Model) WithRates(configured ...Rates) Model {
	m.Configured, m.rates = true, make(rates, 0, 4*len(configured))
	for _, c := range configured {
		stated := [...]*float64{input: &c.Input, output: &c.Output, cacheRead: c.CacheRead, cacheWrite: c.CacheWrite, cacheWrite1h: c.CacheWrite1h}
		for k, usd := range stated {
			if usd != nil {
				m.rates = append(m.rates, rate{kind(k), band{c.Tier, c.Above}, *usd})
			}
		}
	}
	return m
}

// Priced reports whether the model has a price. Without one, every cost is 0.
func (m Model) Priced() bool { return len(m.rates) > 0 }

// Rates returns the standard rates, and then those of each tier and prompt length that the price states. None is nil.
func (m Model) Rates() (all []Rates) {
	if !m.Priced() {
		return nil
	}
	bands := m.rates.bands()
	slices.SortFunc(bands, func(a, b band) int { return cmp.Or(cmp.Compare(a.tier, b.tier), cmp.Compare(a.above, b.above)) })
	for _, b := range bands {
		of := func(k kind) float64 { return m.rates.of(k, b) }
		all = append(all, Rates{b.tier, b.above, of(input), of(output), new(of(cacheRead)), new(of(cacheWrite)), new(of(cacheWrite1h))})
	}
	return all
}

// Cost is what a call costs, in US dollars.
type Cost struct {
	USD float64
	// Saved is how much more it would have cost on the standard tier. It is never negative.
	Saved float64
}

// Cost prices a call on the tier in its usage.
func (m Model) Cost(u Usage) Cost {
	if !m.Priced() {
		return Cost{}
	}
	tokens := m.tokensUSD(u, u.Tier)
	cost := Cost{USD: tokens + m.searchesUSD(u.Searches)}
	if u.Tier != "" {
		cost.Saved = max(0, m.tokensUSD(u, "")-tokens)
	}
	return cost
}

func (m Model) tokensUSD(u Usage, tier string) float64 {
	iterations := []Usage{u}
	if u.Iterations != nil {
		iterations = *u.Iterations
	}
	var sum float64
	for _, iteration := range iterations {
		b := band{tier, m.rates.threshold(iteration.Input)}
		for k, count := range iteration.tokens() {
			if count > 0 {
				sum += float64(count) * m.rates.of(kind(k), b)
			}
		}
	}
	return sum * m.factor(u.Fast, u.InUS) / million
}

func (m Model) searchesUSD(searches int64) float64 {
	if m.searchOnce {
		searches = min(searches, 1)
	}
	return float64(max(searches, 0)) * m.SearchUSD
}

func (m Model) factor(fast, inUS bool) float64 {
	factor := 1.0
	if fast {
		factor *= cmp.Or(m.fastFactor, 1)
	}
	if inUS {
		factor *= cmp.Or(m.usFactor, 1)
	}
	return factor
}

// Largest is the most that so many tokens can cost on the standard, flex or batch tier: as if the whole prompt were
// written to the cache. It leaves out what the provider's own tools add, which no request bounds.
func (m Model) Largest(inputTokens, outputTokens int64) float64 {
	return m.largest(inputTokens, outputTokens, false)
}

// LargestPremium is Largest for a request that asks for a more expensive tier or speed.
func (m Model) LargestPremium(inputTokens, outputTokens int64) float64 {
	return m.largest(inputTokens, outputTokens, true)
}

func (m Model) largest(inputTokens, outputTokens int64, premium bool) float64 {
	var highest [kinds]float64 // of input and output
	for _, rate := range m.rates {
		if !premium && rate.tier != "" && rate.tier != Batch && rate.tier != Flex {
			continue
		}
		for _, b := range [...]band{{tier: rate.tier}, {rate.tier, m.rates.threshold(inputTokens)}} {
			side := rate.kind
			if side != output {
				side = follows[side].base
			}
			highest[side] = max(highest[side], m.rates.of(rate.kind, b))
			if m.ChargesWrites || rate.kind == cacheWrite {
				highest[input] = max(highest[input], m.rates.of(cacheWrite1h, b))
			}
		}
	}
	return (float64(inputTokens)*highest[input] + float64(outputTokens)*highest[output]) * m.factor(premium, true) / million
}
