package main

import (
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// Each of these limits gives a permit every 50 ms to calls of 100 tokens.
const permitEvery = 50 * time.Millisecond

var (
	hundredTokens = chatBody("", 84, 16)
	lowJob        = order{priority: "low", body: hundredTokens}
	urgentCall    = order{priority: "urgent", body: hundredTokens}
)

const urgentBehindLow = "An `urgent` call behind %d `low` jobs"

var overtakingScenes = []scene{
	{"urgent-rpm", overtaking{urgentBehindLow, "rpm: 1200", simulator.Options{RPM: 1200}, lowJob, urgentCall, 150}.play},
	{"urgent-tpm", overtaking{urgentBehindLow, "tpm: 120000", simulator.Options{TPM: 120_000}, lowJob, urgentCall, 150}.play},
	{"urgent-concurrency", overtaking{
		urgentBehindLow, "concurrency: 1", simulator.Options{Concurrency: 1, Latency: permitEvery}, lowJob, urgentCall, 150,
	}.play},
	{"quiet-tenant", overtaking{
		"A quiet tenant behind another's %d jobs", "rpm: 1200", simulator.Options{RPM: 1200},
		order{tenant: "busy", body: hundredTokens}, order{tenant: "quiet", body: hundredTokens}, 200,
	}.play},
}

// overtaking times whole held calls, one at a time, while a backlog takes every other permit.
type overtaking struct {
	measure       string
	limits        string
	provider      simulator.Options
	backlog, call order
	maxP95        float64
}

func (o overtaking) play(s *stage) {
	provider := testbed.Simulate(s, o.provider)
	g := s.servePaused(testbed.OneProvider(provider.URL, o.limits))
	o.time(g, sized(s, 20_000, 2000), func() int { return provider.Stats().Accepted })
}

// time needs a paused gateway. Accepted counts the calls that its providers have taken.
func (o overtaking) time(g *gateway, jobs int, accepted func() int) {
	s := g.stage
	g.enqueue(jobs, func(int) order { return o.backlog })
	g.resume()
	// Until the saved-up burst is spent, a call would not have to wait for a permit.
	s.until("the backlog to run", func() bool { return accepted() >= 30 })

	c, phase := s.caller(g.URL), rand.New(rand.NewPCG(1, 1))
	before, start := accepted(), time.Now()
	times := make([]float64, sized(s, 100, 20))
	for i := range times {
		s.sleep(permitEvery + time.Duration(phase.Int64N(int64(2*permitEvery))))
		sent := time.Now()
		testbed.Check(s, "held call", c.hold(o.call))
		times[i] = inMilliseconds(time.Since(sent))
	}
	permits := float64(time.Since(start) / permitEvery)
	used := 100 * float64(accepted()-before) / permits
	s.report(row{
		measure: fmt.Sprintf(o.measure+", `%s`: p95", jobs, o.limits),
		value:   quantile(times, 0.95), unit: milliseconds, must: atMost(o.maxP95),
		detail: fmt.Sprintf("median %s, with %.0f%% of permits used", milliseconds.text(median(times)), used),
	})
	if used < 60 {
		s.Errorf("the backlog hardly ran, so there was nothing to overtake")
	}
}
