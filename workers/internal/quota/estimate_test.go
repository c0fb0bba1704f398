package quota

import (
	"math"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestTheEstimateLearnsItsErrorAndFollowsHowTheProviderCounts(t *testing.T) {
	size := Size{Input: 100, MaxOutput: 1000}
	for counting, want := range map[config.TokenCounting]float64{config.CountReserved: 1150, config.CountLarger: 1000, config.CountActual: 190} {
		e := Estimator{Counting: Counting{Configured: counting}}
		for range 10 {
			e.Charged(size, wire.Usage{Input: 150, Output: 40, Reported: true})
		}
		if cost := e.Cost(size, api.Limits{}, 0); math.Abs(cost[Tokens]-want) > 1e-6 || cost[Input] != 150 || cost[Output] != 40 {
			t.Errorf("%s: got %v, want %v tokens", counting, cost, want)
		}
	}
}

func TestAGuessAtTheOutputFitsASmallQuota(t *testing.T) {
	l := api.Limits{TPM: 500, BurstSeconds: 1}
	if cost := new(Estimator).Cost(Size{Input: 3}, l, 0); cost[Output] > Capacity(l)[Tokens] {
		t.Errorf("it guesses %v for a bucket of %v", cost[Output], Capacity(l)[Tokens])
	}
}

func TestACallReservesAMinuteOfEachTokenLimitAtMost(t *testing.T) {
	l := api.Limits{RPM: 0.5, TPM: 6000, InputTPM: 3000, OutputTPM: 1200, BurstSeconds: 1}
	for _, counting := range []config.TokenCounting{config.CountReserved, config.CountLarger, config.CountActual} {
		e, size := Estimator{Counting: Counting{Configured: counting}}, Size{Input: 1e9, MaxOutput: 1e9}
		e.Charged(size, wire.Usage{Input: 1e9, Output: 1e9})
		if cost := e.Cost(size, l, 0); cost != (Cost{1, 6000, 3000, 1200}) || !e.Oversized(size, l) {
			t.Errorf("%s: it reserves %v", counting, cost)
		}
	}
}
