package quota

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

func TestOnlyARunOfProofsOverrulesTheConfiguredCounting(t *testing.T) {
	const limit = 100_000
	for name, c := range map[string]struct {
		maxTokens int
		missing   []float64
		learned   bool
	}{
		"real tokens":                   {4000, []float64{50, 100, 150, 200, 250}, true},
		"real tokens, then a busy time": {4000, []float64{50, 50, 50, 50, 50, 90_000}, true},
		"max_tokens":                    {4000, []float64{4010, 4010, 4010, 4010, 4010}, false},
		"a broken run":                  {4000, []float64{50, 50, 50, 4010, 50, 50}, false},
		"a count from before the call":  {4000, []float64{0, 0, 0, 0, 0}, false},
		"no count":                      {4000, []float64{limit + 1, limit + 1, limit + 1, limit + 1, limit + 1}, false},
		"a small max_tokens":            {100, []float64{20, 20, 20, 20, 20}, false},
		"more than the limit":           {1e9, []float64{9000, 9000, 9000, 9000, 9000}, false},
	} {
		counting := Counting{Configured: config.CountReserved}
		for _, missing := range c.missing {
			counting.Answered(Size{Input: 10, MaxOutput: c.maxTokens}, wire.RateLimits{TPM: limit, RemainingTokens: limit - missing})
		}
		if learned := counting.InForce() == config.CountActual; learned != c.learned {
			t.Errorf("%s: learned is %t", name, learned)
		}
		counting.Throttled()
		if counting.InForce() != config.CountReserved {
			t.Errorf("%s: a 429 did not bring the configuration back", name)
		}
	}
}
