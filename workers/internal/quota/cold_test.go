package quota

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// coldStart is a backlog of like calls at a quota that has seen no answer, or only those of shortAnswers.
type coldStart struct {
	tpm                float64
	maxTokens, written int
	callTime, window   time.Duration
	shortAnswers       int
}

// percentUsed plays the scene, and compares the tokens of the calls that start within the window with the limit.
func (c coldStart) percentUsed() float64 {
	type call struct {
		start time.Time
		cost  Cost
	}
	l, size := api.Limits{TPM: c.tpm, BurstSeconds: 1}, Size{Input: 10, MaxOutput: c.maxTokens}
	e := Estimator{Counting: Counting{Configured: config.CountActual}}
	for range c.shortAnswers {
		e.Charged(size, wire.Usage{Input: 10, Output: 5})
	}
	var m subjects.Meter
	var open []call
	started, silentSince := 0, epoch
	for now := epoch; now.Sub(epoch) < c.window; now = now.Add(5 * time.Millisecond) {
		for len(open) > 0 && now.Sub(open[0].start) >= c.callTime {
			Correct(&m, l, e.Charged(size, wire.Usage{Input: 10, Output: int64(c.written)}).Capped(l).Plus(-1, open[0].cost), now)
			limits.CutDebt(&m, l)
			open, silentSince = open[1:], now
		}
		cost := e.Cost(size, l, now.Sub(silentSince))
		for !Earliest(&m, l, cost, now).After(now) {
			Take(&m, l, cost, now)
			open, started = append(open, call{now, cost}), started+1
		}
	}
	return 100 * float64(started*(10+c.written)) / (c.tpm * c.window.Minutes())
}

func TestAColdStartUsesFromHalfToTwiceTheLimit(t *testing.T) {
	const s = time.Second
	for name, scene := range map[string]coldStart{
		"long answers":          {tpm: 600_000, written: 4000, callTime: 10 * s, window: 30 * s},
		"after one short one":   {tpm: 600_000, written: 4000, callTime: 10 * s, window: 30 * s, shortAnswers: 1},
		"a small quota":         {tpm: 60_000, written: 4000, callTime: 10 * s, window: 30 * s},
		"very long answers":     {tpm: 600_000, written: 30_000, callTime: 100 * s, window: 300 * s},
		"short answers":         {tpm: 600_000, written: 20, callTime: s, window: 30 * s},
		"short and slow ones":   {tpm: 600_000, written: 200, callTime: 10 * s, window: 30 * s},
		"a generous max_tokens": {tpm: 600_000, maxTokens: 1e9, written: 4000, callTime: 10 * s, window: 30 * s},
	} {
		percent := scene.percentUsed()
		t.Logf("%s: %.0f%%", name, percent)
		if percent < 50 || percent > 200 {
			t.Errorf("%s: that is not from 50%% to 200%% of the limit", name)
		}
	}
}
