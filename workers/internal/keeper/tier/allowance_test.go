package tier

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

func TestARefusalShrinksTheNextBatchWhichThenGrowsBack(t *testing.T) {
	settings, start := (&config.Config{}).BatchOf("any"), time.Now()
	regrow := regrowPolls * settings.Poll
	refusedBatch := &subjects.Intent{Lines: 100, Tokens: 8000}
	for name, test := range map[string]struct {
		why           provider.BatchError
		open          int64
		later         time.Duration
		lines, tokens int64
	}{
		"a full queue":             {provider.BatchError{Fault: provider.BatchOverLimit}, 0, 0, 50_000, 4000},
		"one that is full of ours": {provider.BatchError{Fault: provider.BatchOverLimit}, 90_000, 0, 50_000, 4000},
		"a while after":            {provider.BatchError{Fault: provider.BatchOverLimit}, 0, 2 * regrow, 50_000, 16_000},
		"a stated limit":           {provider.BatchError{Fault: provider.BatchOverLimit, TokenLimit: 1000}, 200, 0, 50_000, 700},
		"a stated limit stays":     {provider.BatchError{Fault: provider.BatchOverLimit, TokenLimit: 1000}, 0, 50 * regrow, 50_000, 900},
		"a fault in some line":     {provider.BatchError{Fault: provider.BatchInvalid}, 0, 0, 50, unlimited},
		"an outage":                {provider.BatchError{Fault: provider.BatchBusy}, 0, 0, 50_000, unlimited},
	} {
		var a allowance
		a.refused(settings, &test.why, refusedBatch, test.open, start)
		if next := a.next(settings, test.open, start.Add(test.later)); next.lines != test.lines || next.tokens != test.tokens {
			t.Errorf("%s: the next batch may be %+v", name, next)
		}
	}
}
