package main

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// Every backlog here is submitted owner by owner, so that first come, first served would miss.
var shareScenes = []scene{
	{"priorities", priorityShares},
	{"tenant-shares", tenantShares},
	{"token-shares", tokenShares},
	{"tenant-limits", tenantLimits},
	{"lanes", func(s *stage) { crowd(s, 2048) }},
	{"past-lanes", func(s *stage) { crowd(s, sized(s, 512, 128)) }},
}

// arrival is an accepted call. Its owner is the first word of its prompt.
type arrival struct {
	owner, prompt string
	tokens        int
}

// witness is a provider that remembers the order in which it accepted calls.
type witness struct {
	*testbed.Simulator
	mu       sync.Mutex
	arrivals []arrival
}

func (s *stage) witness(options simulator.Options) *witness {
	w := &witness{}
	options.Observer = func(call simulator.Call) {
		if call.Refused {
			return
		}
		owner, _, _ := strings.Cut(call.Prompt, " ")
		w.mu.Lock()
		defer w.mu.Unlock()
		w.arrivals = append(w.arrivals, arrival{owner, call.Prompt, call.Tokens})
	}
	w.Simulator = testbed.Simulate(s, options)
	return w
}

func (w *witness) seen() []arrival {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.arrivals)
}

// first waits for n calls.
func (w *witness) first(s *stage, n int) []arrival {
	s.until(fmt.Sprint(n, " calls"), func() bool { return w.Stats().Accepted >= n })
	return w.seen()[:n]
}

func callsByOwner(arrivals []arrival) map[string]float64 {
	calls := map[string]float64{}
	for _, a := range arrivals {
		calls[a.owner]++
	}
	return calls
}

func tenantJob(tenant string, i, promptTokens int) order {
	return order{tenant: tenant, body: chatBody(fmt.Sprint(tenant, " ", i), promptTokens, 1)}
}

func priorityShares(s *stage) {
	priorities, weights := []string{"low", "normal", "high", "urgent"}, []int{1, 4, 16, 64}
	rounds := sized(s, 10, 4)
	calls := rounds * (1 + 4 + 16 + 64)
	provider := s.witness(simulator.Options{RPM: 6000})
	g := s.servePaused(testbed.OneProvider(provider.URL, "rpm: 6000"))
	for _, priority := range priorities {
		g.enqueue(calls, func(int) order { return order{priority: priority, body: chatBody(priority, 16, 1)} })
	}
	g.resume()
	served := callsByOwner(provider.first(s, calls))
	for i, priority := range slices.Backward(priorities) {
		s.report(row{
			measure: fmt.Sprintf("All priorities backlogged: `%s` in the first %d calls", priority, calls),
			value:   served[priority], unit: count, must: nearShare(float64(rounds * weights[i])),
		})
	}
}

func tenantShares(s *stage) {
	const tenants, jobsEach, calls = 200, 20, 1000
	provider := s.witness(simulator.Options{RPM: 12_000})
	g := s.servePaused(testbed.OneProvider(provider.URL, "rpm: 12000"))
	g.enqueue(tenants*jobsEach, func(i int) order { return tenantJob(tenantName(i/jobsEach), i, 16) })
	g.resume()
	served, counts := callsByOwner(provider.first(s, calls)), make([]float64, tenants)
	for i := range counts {
		counts[i] = served[tenantName(i)]
	}
	s.report(
		row{measure: "200 tenants backlogged: the fewest calls for one, of the first 1000", value: slices.Min(counts), unit: count, must: atLeast(3)},
		row{measure: "The most for one", value: slices.Max(counts), unit: count, must: atMost(7)},
	)
}

func tokenShares(s *stage) {
	total := sized(s, 160_000, 80_000)
	provider := s.witness(simulator.Options{TPM: 1_200_000})
	g := s.servePaused(testbed.OneProvider(provider.URL, "tpm: 1200000"))
	g.enqueue(total/1000, func(i int) order { return tenantJob("long", i, 1000) })
	g.enqueue(total/100, func(i int) order { return tenantJob("short", i, 100) })
	g.resume()
	s.until(fmt.Sprint(total, " tokens"), func() bool { return provider.Stats().ChargedTokens >= total })
	tokens := map[string]int{}
	for _, a := range provider.seen() {
		tokens[a.owner] += a.tokens
	}
	long, short := tokens["long"], tokens["short"]
	s.report(row{
		measure: "Two tenants under `tpm`, one with prompts ten times as long: its tokens, as a share of the other's",
		value:   float64(long) / float64(short), unit: ratio, detail: fmt.Sprintf("%d and %d", long, short), must: between(0.85, 1.15),
	})
}

// crowd has a few tenants with deep backlogs, enough to fill the default cap on lanes, ahead of many
// with one job each. If they starved the others, the last tenant's first call would come at the very end.
func crowd(s *stage, lanes int) {
	const depth = 12
	tenants, deep := sized(s, 2000, 500), sized(s, 512, 128)
	jobs := deep*depth + tenants - deep
	provider := s.witness(simulator.Options{RPM: 60_000})
	g := s.servePaused(testbed.OneProvider(provider.URL, "rpm: 60000") + fmt.Sprintf("jobs: {max_lanes: %d}\n", lanes))
	g.enqueue(deep*depth, func(i int) order { return tenantJob(tenantName(i/depth), i, 16) })
	g.enqueue(tenants-deep, func(i int) order { return tenantJob(tenantName(deep+i), i, 16) })
	g.resume()

	arrivals := provider.first(s, jobs)
	served := map[string]bool{}
	for _, a := range arrivals {
		served[a.prompt] = true
	}
	stats := provider.Stats()
	s.report(
		row{
			measure: fmt.Sprintf("%d tenants, `max_lanes: %d`: jobs served", tenants, lanes), value: float64(len(served)), unit: count,
			detail: "in " + seconds.text(stats.LastAccepted.Sub(stats.FirstAccepted).Seconds()), must: exactly(jobs),
		},
		row{
			measure: "Share of the calls by which every tenant had had one",
			value:   100 * float64(lastNewcomer(arrivals)) / float64(jobs), unit: percent, must: atMost(75),
		},
	)
}

// lastNewcomer is the number of the last call that was its owner's first.
func lastNewcomer(arrivals []arrival) (number int) {
	known := map[string]bool{}
	for i, a := range arrivals {
		if !known[a.owner] {
			known[a.owner], number = true, i+1
		}
	}
	return number
}
