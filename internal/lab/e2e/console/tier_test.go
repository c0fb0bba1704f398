package console

import (
	"fmt"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

const thrifty = `
providers:
  main: {base_url: %[1]s/v1, models: {m: {price: {input: 0, output: 100000}}}, batch: {gather: 500ms, poll: 50ms}}
  patient: {base_url: %[1]s/v1, batch: {gather: 1h}}
models:
  thrifty: [{provider: main, model: m, tier: batch}]
  later: [{provider: patient, model: m, tier: batch}]
  live: [{provider: main, model: m}]
  unpriced: [{provider: main}]
`

func TestTheBatchTierShowsItsBatchesAndSavings(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	var finished atomic.Bool
	provider := testbed.Simulate(t, simulator.Options{AnswerTokens: 10, Batch: simulator.BatchOptions{Progress: func() float64 {
		if finished.Load() {
			return 1
		}
		return 0
	}}})
	sluice := testbed.Serve(t, fmt.Sprintf(thrifty, provider.URL))
	client := sluice.Client()
	client.Model("live").Chat("hello")
	client.Model("later").Submit("hello")
	job := client.Model("thrifty").Submit("hello")

	p := open(t, sluice.URL)
	p.sees("#headline", "the batch tier has 2 jobs")
	p.press("#headline", "batch tier")
	p.sees("#tier-remote tr", "Open")
	p.sees("#tier-remote .meter", "0 / 1")
	p.sees("#tier-queues tr", "patient\tm\t1")
	p.sees("#tier-figures", "Jobs gathering\n1\nLines at providers\n1")

	finished.Store(true)
	client.Usage(2)
	p.refresh()
	p.sees("#tier-figures", "Saved in the last 30 days\n$0.50\nPaid for batches\n$0.50")
	p.sees("#tier-table tr", "batch\t1\t$0.50\t$1.00\t$0.50")
	p.sees("#tier-table tr", "standard\t1\t$1.00\t$1.00\t$0.00")
	p.drawn("tier-chart")
	client.Model("unpriced").Chat("hello")
	client.Usage(3)
	p.refresh()
	p.sees("#tier-table", "leave out 1 request to models without a price")
	p.visit("#tier?job=" + job.ID)
	p.sees("#job .facts", "batch, which saved $0.50")
}
