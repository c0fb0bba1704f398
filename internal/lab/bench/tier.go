package main

import (
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// throughBatchTier sends a backlog through the batch tier, and makes urgent calls to the same name before and meanwhile.
func throughBatchTier(s *stage) {
	jobs, provider := sized(s, 200_000, 10_000), s.provider("--latency", "20ms", "--batch-time", "2s")
	g := s.serve(fmt.Sprintf(`
providers:
  main: {base_url: %q, batch: {gather: 1s, poll: 1s}}
models:
  "*": [{provider: main, tier: batch, max_wait: 6h}, {provider: main}]
`, provider+"/v1"))
	client, pauseLow := g.Client(), api.Pause{Priority: "low"}
	client.Pause(pauseLow)
	g.enqueue(jobs, func(int) order { return order{priority: "low", body: kilobytePrompt} })
	g.settle()

	var peak int64
	c := s.caller(g.URL)
	timeCalls := func(more func(int) bool) (times []float64) {
		for i := 0; more(i); i++ {
			sent := time.Now()
			testbed.Check(s, "urgent call", c.hold(urgentCall))
			times, peak = append(times, inMilliseconds(time.Since(sent))), max(peak, g.RSS())
			s.sleep(20 * time.Millisecond)
		}
		return times
	}
	alone := timeCalls(upTo(sized(s, 200, 50)))

	start, drained := time.Now(), make(chan struct{})
	client.Resume(pauseLow)
	var watching sync.WaitGroup
	watching.Go(func() {
		defer close(drained)
		for done := false; !done; s.sleep(time.Second) {
			status := client.Status()
			done = len(status.BatchQueues)+len(status.RemoteBatches) == 0
		}
	})
	beside := timeCalls(func(int) bool {
		select {
		case <-drained:
			return false
		default:
			return true
		}
	})
	watching.Wait()
	took := time.Since(start)

	stats := testbed.Decode[simulator.Stats](testbed.NewClient(s, provider).Get("/stats"), http.StatusOK)
	held := len(alone) + len(beside)
	s.report(
		row{
			measure: fmt.Sprintf("%d jobs of 1 KB through the batch tier: lines billed", jobs), value: float64(stats.Batch.Lines), unit: count,
			detail: fmt.Sprintf("in %d remote batches and %s", stats.Batch.Made, seconds.text(took.Seconds())), must: exactly(jobs),
		},
		row{measure: "Those jobs in the ledger", value: float64(client.Usage(jobs + held)[0].Requests) - float64(held), unit: count, must: exactly(jobs)},
		row{measure: "Those that ran live", value: float64(stats.Accepted - held), unit: count, must: exactly(0)},
		row{measure: "Peak memory meanwhile, NATS included", value: float64(peak) / mib, unit: mebibytes, must: atMost(768)},
		row{
			measure: "An `urgent` call of 20 ms meanwhile: median, against one with the tier at rest", value: median(beside) / median(alone), unit: ratio,
			detail: fmt.Sprintf("%s against %s; p95 %s against %s", milliseconds.text(median(beside)), milliseconds.text(median(alone)),
				milliseconds.text(quantile(beside, 0.95)), milliseconds.text(quantile(alone, 0.95))),
			must: atMost(1.1),
		},
	)
}
