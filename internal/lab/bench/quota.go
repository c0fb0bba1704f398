package main

import (
	"fmt"
	"os"
	"slices"
	"sync/atomic"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

var quotaScenes = []scene{
	{"burst", func(s *stage) {
		rush{
			sizes: smallCalls(sized(s, 400, 160)), limits: "rpm: 1200",
			provider: simulator.Options{RPM: 1200}, minUsed: 95, maxRefused: 1,
		}.play(s, "`rpm: 1200`")
	}},
	{"workers", func(s *stage) {
		rush{
			sizes: smallCalls(sized(s, 1000, 400)), limits: "rpm: 3000", workers: 4,
			provider: simulator.Options{RPM: 3000}, minUsed: 95, maxRefused: 1,
		}.play(s, "`rpm: 3000`, four worker processes")
	}},
	{"tokens", func(s *stage) {
		sizes, origin := s.requestSizes(sized(s, 1500, 600))
		rush{
			sizes: sizes, limits: "tpm: 6000000",
			provider: simulator.Options{TPM: 6_000_000}, minUsed: 95, maxRefused: 1,
		}.play(s, origin+", `tpm: 6000000`")
	}},
	{"learned", func(s *stage) {
		rush{
			sizes:    smallCalls(sized(s, 900, 360)),
			provider: simulator.Options{RPM: 1800, RateLimitHeaders: true}, minUsed: 90, maxRefused: 5,
		}.play(s, "no limit set, 30 a second stated in headers")
	}},
}

func smallCalls(n int) []size { return slices.Repeat([]size{{prompt: 16, answer: 16}}, n) }

func (s *stage) requestSizes(n int) (sizes []size, origin string) {
	if s.trace == "" {
		return seededSizes(n), "seeded sizes"
	}
	trace, err := os.Open(s.trace)
	testbed.Check(s, "-trace", err)
	defer trace.Close()
	sizes, err = readSizes(trace, n)
	testbed.Check(s, s.trace, err)
	return sizes, "sizes from the trace"
}

// rush sends held calls all at once to a provider that enforces one limit.
type rush struct {
	sizes    []size
	limits   string
	provider simulator.Options
	// workers are processes of their own. With none, one process has all roles.
	workers int
	// minUsed and maxRefused are percentages.
	minUsed, maxRefused float64
}

func (r rush) play(s *stage, setting string) {
	provider := testbed.Simulate(s, r.provider)
	var options []testbed.Option
	if r.workers > 0 {
		options = append(options, testbed.Roles("edge,recorder"))
	}
	g := s.serve(testbed.OneProvider(provider.URL, r.limits), options...)
	for range r.workers {
		g.join("worker")
	}

	c, calls := s.caller(g.URL), len(r.sizes)
	var unanswered atomic.Int64
	s.drive(calls, upTo(calls), func(i int) error {
		err := c.hold(order{body: chatBody("", r.sizes[i].prompt, r.sizes[i].answer)})
		if err != nil && unanswered.Add(1) == 1 {
			s.Logf("%s: the first call without an answer: %v", s.name, err)
		}
		return nil
	})

	stats := provider.Stats()
	taken, limit := stats.Accepted, r.provider.RPM
	if r.provider.TPM > 0 {
		taken, limit = stats.ChargedTokens, r.provider.TPM
	}
	span := stats.LastAccepted.Sub(stats.FirstAccepted)
	s.report(
		row{
			measure: fmt.Sprintf("%d calls at once, %s: answered", calls, setting),
			value:   float64(calls - int(unanswered.Load())), unit: count, must: exactly(calls),
		},
		row{
			measure: "Quota used", value: quotaUsed(float64(taken), limit, span), unit: percent,
			detail: "over " + seconds.text(span.Seconds()), must: atLeast(r.minUsed),
		},
		row{
			measure: "429s, as a share of the calls", value: 100 * float64(stats.Refused) / float64(calls),
			unit: percent, must: atMost(r.maxRefused),
		},
	)
}
