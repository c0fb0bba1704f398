package main

import (
	"fmt"
	"os/exec"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const looseLimits = "rpm: 60000000, tpm: 60000000000, concurrency: 4096"

// On a machine where the first release reaches 0.27 of the direct rate, held calls must reach 0.25, and 0.22 through a pool.
// The difference pays for call records, budgets and the choice of a member. The lower bounds in the scenes are for any machine.
const heldOfRelease, pooledOfRelease = 0.25 / 0.27, 0.22 / 0.27

var speedScenes = []scene{
	{"held", func(s *stage) {
		againstDirect(s, limitedTo(""), (*caller).hold, row{
			measure: "Held calls a second, as a share of direct", must: atLeast(0.18), aim: atLeast(0.40),
		}, atLeast(heldOfRelease))
	}},
	{"held-pool", withPools(func(s *stage) {
		againstDirect(s, poolOfFour, (*caller).hold, row{
			measure: "The same through a pool of four", must: atLeast(0.16), aim: atLeast(0.35),
		}, atLeast(pooledOfRelease))
	})},
	{"held-limits", func(s *stage) {
		againstDirect(s, limitedTo(looseLimits), (*caller).hold, row{
			measure: "The same with `rpm`, `tpm` and `concurrency` too high to bind", must: atLeast(0.14), aim: atLeast(0.25),
		}, nil)
	}},
	{"tenants", spreadOverTenants},
	{"delay", addedDelay},
	{"kept", func(s *stage) {
		againstDirect(s, limitedTo(""), (*caller).keep, row{
			measure: "Kept jobs a second, each submitted and waited for, as a share of direct", must: atLeast(0.05), aim: atLeast(0.15),
		}, atLeast(1))
	}},
	{"streams", manyStreams},
	{"agents", agentCalls},
}

func limitedTo(limits string) func(provider string) string {
	return func(provider string) string { return testbed.OneProvider(provider, limits) }
}

// poolOfFour has four accounts at one server, so that the provider costs the machine no more than without a pool.
func poolOfFour(provider string) string {
	return (&fleet{members: slices.Repeat([]*member{{url: provider}}, 4)}).config()
}

// leg is one side of a comparison: it loads something for a time, and returns its figure.
type leg func(time.Duration) float64

// alternate plays the legs in turn, once to warm up and then for that many rounds, and returns each leg's figures.
func (s *stage) alternate(rounds int, each time.Duration, legs ...leg) [][]float64 {
	each = sized(s, each, each/3)
	figures := make([][]float64, len(legs))
	for _, play := range legs {
		play(each)
	}
	for range sized(s, rounds, 3) {
		for i, play := range legs {
			figures[i] = append(figures[i], play(each))
		}
	}
	return figures
}

const (
	rateRound   = 1500 * time.Millisecond
	usualRounds = 5
	// closeRounds is for telling apart two rates that differ by a few percent.
	closeRounds = 15
)

// rateLeg gives the calls a second over 64 connections.
func (s *stage) rateLeg(url string, call func(*caller, order) error, nth func(int) order) leg {
	c := s.caller(url)
	return func(d time.Duration) float64 {
		return s.drive(connections, during(d), func(i int) error { return call(c, nth(i)) })
	}
}

// delayLeg gives the median time of a call in milliseconds, one call at a time.
func (s *stage) delayLeg(url string) leg {
	c := s.caller(url)
	return func(d time.Duration) float64 {
		var times []float64
		s.drive(1, during(d), func(i int) error {
			sent := time.Now()
			err := c.hold(kilobyteOrder(i))
			times = append(times, inMilliseconds(time.Since(sent)))
			return err
		})
		return median(times)
	}
}

// settling makes the leg leave the gateway idle for the next one.
func (g *gateway) settling(play leg) leg {
	return func(d time.Duration) float64 {
		defer g.settle()
		return play(d)
	}
}

func (g *gateway) profileLeg(name string, play leg) {
	g.profile(name, func(d time.Duration) { play(d) })
}

// againstDirect compares a rate with that of direct calls and, given a bound for it, with the first release's. That has
// no pools, so it always serves one provider.
func againstDirect(s *stage, config func(provider string) string, call func(*caller, order) error, result row, ofRelease *target) {
	provider := s.provider()
	g := s.serve(config(provider))
	var calls float64
	through := s.rateLeg(g.URL, call, kilobyteOrder)
	counted := func(d time.Duration) float64 {
		start, rate := time.Now(), through(d)
		calls += rate * time.Since(start).Seconds()
		return rate
	}
	rounds, legs := usualRounds, []leg{s.rateLeg(provider, (*caller).hold, kilobyteOrder), g.settling(counted)}
	if released := s.released(); released != nil && ofRelease != nil {
		old := released.serve(testbed.OneProvider(provider, ""))
		rounds, legs = closeRounds, append(legs, old.settling(s.rateLeg(old.URL, call, kilobyteOrder)))
	}
	cpuBefore := g.CPUTime()
	rates := s.alternate(rounds, rateRound, legs...)
	// This includes the work that Sluice does after a round, which its rate does not show.
	cpuEach := float64((g.CPUTime() - cpuBefore).Microseconds()) / calls

	result.value, result.unit = medianRatio(rates[1], rates[0]), ratio
	result.detail = fmt.Sprintf("%.0f and %.0f a second; %.0f µs of Sluice's CPU each", median(rates[1]), median(rates[0]), cpuEach)
	s.report(result)
	if ofRelease != nil {
		s.besideRelease("That rate", ofRelease, func(*stage) (float64, string) {
			return medianRatio(rates[1], rates[2]), fmt.Sprintf("%.0f and %.0f a second", median(rates[1]), median(rates[2]))
		})
	}
	g.profileLeg(s.name, through)
}

func spreadOverTenants(s *stage) {
	g := s.serve(testbed.OneProvider(s.provider(), ""))
	spread := func(tenants int) leg {
		nth := func(i int) order { return order{tenant: tenantName(i % tenants), body: kilobytePrompt} }
		return g.settling(s.rateLeg(g.URL, (*caller).hold, nth))
	}
	rates := s.alternate(usualRounds, rateRound, spread(1), spread(200), spread(2000))
	share := func(tenants int, rate []float64, must, aim float64) row {
		return row{
			measure: fmt.Sprintf("Held calls spread over %d tenants, as a share of the rate with one", tenants),
			value:   medianRatio(rate, rates[0]), unit: ratio, must: atLeast(must), aim: atLeast(aim),
			detail: fmt.Sprintf("%.0f and %.0f a second", median(rate), median(rates[0])),
		}
	}
	s.report(share(200, rates[1], 0.5, 0.9), share(2000, rates[2], 0.25, 0.7))
	g.profileLeg(s.name, spread(2000))
}

func addedDelay(s *stage) {
	const measure = "Delay added at the median, one call at a time, as a multiple of what nginx adds"
	nginx, err := exec.LookPath("nginx")
	if err != nil {
		s.report(skipped(measure, "install nginx and put it on PATH"))
		return
	}
	provider := s.provider()
	g := s.serve(testbed.OneProvider(provider, ""))
	proxy, _ := s.proxy(nginx, provider)
	withheld := s.watchHost()
	times := s.alternate(usualRounds, 600*time.Millisecond,
		s.delayLeg(provider), s.delayLeg(proxy), g.settling(s.delayLeg(g.URL)))
	byNginx, bySluice := above(times[1], times[0]), above(times[2], times[0])
	s.report(row{
		measure: measure, value: medianRatio(bySluice, byNginx), unit: multiple, must: atMost(6), aim: atMost(2.5),
		detail: fmt.Sprintf("%.0f and %.0f µs, on top of %.0f; the host withheld %.0f%% of the CPU time asked for",
			1000*median(bySluice), 1000*median(byNginx), 1000*median(times[0]), 100*withheld()),
	})
	g.profileLeg(s.name, s.delayLeg(g.URL))
}
