package main

import (
	"fmt"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// clusterCosts measures CPU and not rates, since here all three servers share one machine's cores.
func clusterCosts(s *stage) {
	nats := natscluster.Start(s, natscluster.Options{JetStream: "sync_interval: 1s"})
	g := s.serve(testbed.OneProvider(s.provider(), "")+"nats: {replicas: 3}\n", testbed.NATS(nats.URL()))
	c := s.caller(g.URL)
	cpuTimes := func() []time.Duration {
		times := []time.Duration{g.CPUTime()}
		for _, node := range nats.Nodes {
			times = append(times, node.CPUTime())
		}
		return times
	}
	measure := func(what string, call func(order) error) {
		calls, before := sized(s, 30_000, 3000), cpuTimes()
		rate := s.drive(connections, upTo(calls), func(i int) error { return call(kilobyteOrder(i)) })
		g.settle()
		var each []float64
		for i, after := range cpuTimes() {
			each = append(each, float64((after-before[i]).Microseconds())/float64(calls))
		}
		s.report(row{
			measure: "CPU of the busiest of three NATS servers for " + what, value: slices.Max(each[1:]), unit: microseconds,
			detail: fmt.Sprintf("all three %.0f, Sluice %.0f µs; at %.0f a second", each[1:], each[0], rate),
		})
	}
	measure("a held call", c.hold)
	measure("a kept job", c.keep)
}
