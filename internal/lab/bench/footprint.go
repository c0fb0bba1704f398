package main

import (
	"fmt"
	"io"
	"net/http"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

var footprintScenes = []scene{
	{"long-polls", parkedLongPolls},
	{"queued", deepQueue},
	{"idle", idleAfterTenants},
	{"batch", largeBatch},
	{"batch-tier", throughBatchTier},
	{"list", listAmongQueued},
	{"ended-streams", endedStreams},
	{"ended-jobs", endedJobs},
}

// parkedLongPolls measures a fresh edge. In the process that took the jobs, the waiters would fit
// into memory that the submits had left free, and seem to cost nothing.
func parkedLongPolls(s *stage) {
	waiters := sized(s, 10_000, 2000)
	config := testbed.OneProvider(s.provider(), "")
	g := s.servePaused(config)
	c, ids := s.caller(g.URL), make([]string, waiters)
	s.drive(connections, upTo(waiters), func(i int) (err error) {
		ids[i], err = c.submit(kilobyteOrder(i))
		return err
	})

	edge := s.serve(config, testbed.Roles("edge"), testbed.NATS(g.NATSURL))
	edge.settle()
	before, polls := edge.RSS(), make([]exchange, waiters)
	s.drive(connections, upTo(waiters), func(i int) (err error) {
		polls[i], err = s.begin(http.MethodGet, edge.URL+waitPath(ids[i]), nil)
		return err
	})
	edge.settle()
	after := edge.RSS()
	edge.profileHeap(s.name)

	// Only a poll that was really parked can be answered with 200 now.
	g.resume()
	s.drive(connections, upTo(waiters), func(i int) error { return polls[i].read(func(io.Reader) error { return nil }) })
	s.report(row{
		measure: fmt.Sprintf("An edge's memory per parked long-poll, at %d", waiters),
		value:   float64(after-before) / kib / float64(waiters), unit: kibibytes,
		detail: fmt.Sprintf("%d to %d MiB", before/mib, after/mib), must: atMost(32), aim: atMost(16),
	})
}

func deepQueue(s *stage) {
	jobs := sized(s, 200_000, 20_000)
	config := testbed.OneProvider(s.provider(), "")
	full := s.servePaused(config)
	full.enqueue(jobs, kilobyteOrder)
	full.settle()
	s.report(row{
		measure: fmt.Sprintf("Memory with %d jobs queued, NATS included", jobs),
		value:   float64(full.RSS()) / mib, unit: mebibytes, must: atMost(768), aim: atMost(256),
	})
	full.profileHeap(s.name)

	// A round is a number of jobs, not a time, so that the empty queue stays short on any machine.
	round := func(g *gateway) leg {
		return g.settling(func(time.Duration) float64 { return g.enqueue(jobs/80, kilobyteOrder) })
	}
	rates := s.alternate(usualRounds, 0, round(s.servePaused(config)), round(full))
	s.report(row{
		measure: "Submit rate at that depth, as a share of the rate when empty",
		value:   medianRatio(rates[1], rates[0]), unit: ratio, must: atLeast(0.5), aim: atLeast(0.9),
		detail: fmt.Sprintf("%.0f and %.0f a second", median(rates[1]), median(rates[0])),
	})
	full.profile(s.name+"-submit", func(d time.Duration) { full.enqueue(int(median(rates[1])*d.Seconds()), kilobyteOrder) })
}

// idleAfterTenants has the tenants' jobs wait first, so that each tenant needs a lane.
func idleAfterTenants(s *stage) {
	const tenants = 2000
	provider := testbed.Simulate(s, simulator.Options{})
	g := s.servePaused(testbed.OneProvider(provider.URL, "concurrency: 64"))
	g.enqueue(tenants, func(i int) order { return tenantJob(tenantName(i), i, 16) })
	g.resume()
	g.Client().Usage(tenants)
	// The window lies between two clean-ups: the jobs' states go within 10 s, and their empty lanes after 30 s.
	s.awaitStatesRemoved(testbed.JetStream(s, g.NATSURL), tenants)

	window, before := sized(s, 15*time.Second, 4*time.Second), g.CPUTime()
	s.sleep(window)
	s.report(row{
		measure: "Share of a core used when idle, after 2000 tenants have come and gone",
		value:   100 * float64(g.CPUTime()-before) / float64(window), unit: percent,
		detail: "over " + seconds.text(window.Seconds()), must: atMost(2), aim: atMost(0.5),
	})
	g.profile(s.name, s.sleep)
}
