package prices

import "slices"

// kind is a kind of token.
type kind int

const (
	input kind = iota
	output
	cacheRead
	cacheWrite
	cacheWrite1h
	cacheWrite12h
	audioInput
	reasoning
	audioOutput
	kinds
)

// follows gives the default rate of each kind other than input and output, as a factor of one of those two.
var follows = [kinds]struct {
	base   kind
	factor float64
}{
	cacheRead: {input, 1}, cacheWrite: {input, 1}, cacheWrite1h: {input, 2}, cacheWrite12h: {input, 2.5}, audioInput: {input, 1},
	reasoning: {output, 1}, audioOutput: {output, 1},
}

// band is the calls that a rate is for: those on a tier, whose prompt has more than so many tokens.
type band struct {
	tier  string
	above int64
}

// rate is in US dollars per million tokens.
type rate struct {
	kind kind
	band
	usd float64
}

// rates are those that a model's price states. The others follow from them.
type rates []rate

func (r rates) stated(k kind, b band) (float64, bool) {
	for _, rate := range r {
		if rate.kind == k && rate.band == b {
			return rate.usd, true
		}
	}
	return 0, false
}

// threshold returns the highest long-context threshold that a prompt is past, or 0.
func (r rates) threshold(prompt int64) (above int64) {
	for _, rate := range r {
		if prompt > rate.above {
			above = max(above, rate.above)
		}
	}
	return above
}

// of returns a kind's rate in a band. Price lists have many gaps, such as no cache rates for a batch, and providers'
// factors multiply. So a rate that is not stated is the nearest one that is, changed as a related rate changes.
func (r rates) of(k kind, b band) float64 {
	if usd, found := r.stated(k, b); found {
		return usd
	}
	if k == input || k == output {
		return r.ofBase(k, b)
	}
	base := follows[k].base
	for _, near := range [...]band{{above: b.above}, {tier: b.tier}, {}} {
		if usd, found := r.stated(k, near); found {
			return scaled(usd, r.of(base, near), r.of(base, b))
		}
	}
	return follows[k].factor * r.of(base, b)
}

// ofBase derives the rate of input or output for a band that states none.
func (r rates) ofBase(k kind, b band) float64 {
	switch {
	case b == band{}:
		return 0
	case b.tier == "":
		return r.of(k, band{above: r.threshold(b.above)})
	case b.above > 0:
		return scaled(r.of(k, band{above: b.above}), r.of(k, band{}), r.of(k, band{tier: b.tier}))
	case b.tier == Batch || b.tier == Flex:
		return r.of(k, band{}) / 2
	}
	return r.of(k, band{})
}

// scaled changes usd by the factor that leads from one rate to another.
func scaled(usd, from, to float64) float64 {
	if from == 0 || from == to {
		return usd
	}
	return usd * (to / from)
}

// bands returns the standard band, and then each other one that has a stated rate.
func (r rates) bands() []band {
	bands := []band{{}}
	for _, rate := range r {
		if !slices.Contains(bands, rate.band) {
			bands = append(bands, rate.band)
		}
	}
	return bands
}
