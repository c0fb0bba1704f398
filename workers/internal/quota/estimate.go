package quota

import (
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const (
	// Until it has seen trustedAnswers answers, the Estimator leans on a high guess at their length: firstOutputGuess,
	// or what a fast model can have written since the calls that are still open began.
	trustedAnswers   = 8
	firstOutputGuess = 2048
	fastModelSpeed   = 400 // tokens a second
	// longestGuess is the most seconds of a rate that a guess may cost.
	longestGuess = 10
	// A request is unusual if it asks for unusualFactor times what answered ones did or, before any was
	// answered, for more than implausibleTokens.
	unusualFactor     = 8
	implausibleTokens = 1e6
)

// Size is a request's estimated input tokens, and its cap on output tokens or zero.
type Size struct {
	Input, MaxOutput int
	// NoOutput is set for a request that generates no tokens.
	NoOutput bool
}

// Estimator predicts what a provider will charge for a job, and learns from what it did charge.
type Estimator struct {
	Counting Counting

	estimatedInput, realInput, output average
	// asked is what the answered requests were sure to cost.
	asked average
	mean  [len(Cost{})]average
}

// average is the plain mean of its first samples, and then follows the recent ones.
type average struct {
	value   float64
	samples int
}

func (a *average) add(sample float64) {
	a.samples = min(a.samples+1, 32)
	a.value += (sample - a.value) / float64(a.samples)
}

// Cost is what to reserve for a job. silence is how long calls have been open without an answer.
func (e *Estimator) Cost(size Size, l api.Limits, silence time.Duration) Cost {
	var output float64
	if !size.NoOutput {
		doubt := max(0, 1-float64(e.output.samples)/trustedAnswers)
		output = e.output.value + doubt*max(0, guessOutput(l, silence)-e.output.value)
	}
	if size.MaxOutput > 0 {
		output = min(output, float64(size.MaxOutput))
	}
	return e.charge(size, e.input(size), output).Capped(l)
}

func (e *Estimator) input(size Size) float64 {
	if e.estimatedInput.value == 0 {
		return float64(size.Input)
	}
	return float64(size.Input) * min(max(e.realInput.value/e.estimatedInput.value, 0.1), 10)
}

// guessOutput starts at no more than a bucket holds, since a mere guess must not put a small quota deep in debt.
func guessOutput(l api.Limits, silence time.Duration) float64 {
	first, written := float64(firstOutputGuess), fastModelSpeed*silence.Seconds()
	for _, i := range []int{Tokens, Output} {
		if rate := rates(l)[i]; rate > 0 {
			first, written = min(first, Capacity(l)[i]), min(written, longestGuess*rate)
		}
	}
	return max(first, written)
}

func (e *Estimator) charge(size Size, input, output float64) Cost {
	cost, allowed := Cost{1, input + output, input, output}, float64(size.MaxOutput)
	switch e.Counting.InForce() {
	case config.CountLarger:
		cost[Tokens] = max(input, allowed)
	case config.CountReserved:
		cost[Tokens] = input + max(output, allowed)
	}
	return cost
}

// ask is what a request costs even if its answer is empty.
func (e *Estimator) ask(size Size) Cost { return e.charge(size, e.input(size), 0) }

// Oversized reports whether a request asks for more than a call can reserve.
func (e *Estimator) Oversized(size Size, l api.Limits) bool {
	ask := e.ask(size)
	return ask.Capped(l) != ask
}

// Unusual reports whether a request is oversized, or is larger than a bucket and far larger than those that the
// provider has answered. What happens to it says little about the next one.
func (e *Estimator) Unusual(size Size, l api.Limits) bool {
	usual := implausibleTokens
	if e.asked.samples > 0 {
		usual = unusualFactor * e.asked.value
	}
	return e.Oversized(size, l) || e.ask(size)[Tokens] > max(usual, Capacity(l)[Tokens], Capacity(l)[Input])
}

// Saw notes a job's cost, for Mean.
func (e *Estimator) Saw(cost Cost) {
	for i := range cost {
		e.mean[i].add(cost[i])
	}
}

// Mean is the cost of a mean job, which a permit takes before its job is known.
func (e *Estimator) Mean() Cost {
	return Cost{1, e.mean[Tokens].value, e.mean[Input].value, e.mean[Output].value}
}

// Charged learns from a call's usage, and returns what the provider charged for it.
func (e *Estimator) Charged(size Size, usage wire.Usage) Cost {
	input := float64(usage.Input)
	if e.Counting.Configured == config.CountActual {
		input -= float64(usage.CacheRead) // such providers do not count what they read from their cache
	}
	e.estimatedInput.add(float64(size.Input))
	e.realInput.add(input)
	if !size.NoOutput {
		e.output.add(float64(usage.Output))
	}
	e.asked.add(e.charge(size, input, 0)[Tokens])
	return e.charge(size, input, float64(usage.Output))
}
