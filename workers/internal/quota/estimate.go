package quota

import (
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// firstOutputGuess stands in for an answer's length until a real one has been seen.
const firstOutputGuess = 256

// Size is a request's estimated input tokens, and its cap on output tokens or zero.
type Size struct {
	Input, MaxOutput int
	// NoOutput is set for a request that generates no tokens.
	NoOutput bool
}

// Estimator predicts what a provider will charge for a job, and learns from what it did charge.
type Estimator struct {
	Counting config.TokenCounting

	estimatedInput, realInput, output average
	mean                              [len(Cost{})]average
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

// Cost is what to reserve for a job.
func (e *Estimator) Cost(size Size, l api.Limits) Cost {
	input := float64(size.Input)
	if e.estimatedInput.value > 0 {
		input *= min(max(e.realInput.value/e.estimatedInput.value, 0.1), 10)
	}
	var output float64
	switch {
	case size.NoOutput:
	case e.output.samples == 0 && size.MaxOutput > 0:
		output = float64(size.MaxOutput)
	case e.output.samples == 0:
		// A mere guess must not put a small quota deep in debt.
		output = firstOutputGuess
		for _, capacity := range []float64{Capacity(l)[Tokens], Capacity(l)[Output]} {
			if capacity > 0 {
				output = min(output, capacity)
			}
		}
	case size.MaxOutput > 0:
		output = min(e.output.value, float64(size.MaxOutput))
	default:
		output = e.output.value
	}
	return e.charge(size, input, output)
}

func (e *Estimator) charge(size Size, input, output float64) Cost {
	cost, allowed := Cost{1, input + output, input, output}, float64(size.MaxOutput)
	switch e.Counting {
	case config.CountLarger:
		cost[Tokens] = max(input, allowed)
	case config.CountReserved:
		cost[Tokens] = input + max(output, allowed)
	}
	return cost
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

// Charged learns from a call's reported usage, and returns what the provider charged for it.
func (e *Estimator) Charged(size Size, usage wire.Usage) Cost {
	input := float64(usage.Input)
	if e.Counting == config.CountActual {
		input -= float64(usage.CacheRead) // such providers do not count what they read from their cache
	}
	e.estimatedInput.add(float64(size.Input))
	e.realInput.add(input)
	if !size.NoOutput {
		e.output.add(float64(usage.Output))
	}
	return e.charge(size, input, float64(usage.Output))
}
