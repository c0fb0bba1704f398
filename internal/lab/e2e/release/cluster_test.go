package release

import (
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

const (
	burst = 250 * time.Millisecond
	// callLength keeps calls open for long enough to overlap.
	callLength      = 40 * time.Millisecond
	piecesPerAnswer = 2
)

type limits struct{ rpm, concurrency int }

// mixedCluster is released and new processes with one configuration, NATS, ledger and provider.
type mixedCluster struct {
	t                *testing.T
	limits           limits
	provider         *testbed.Provider
	js               jetstream.JetStream
	edges, recorders []*testbed.Client
	workers          int

	mu             sync.Mutex
	open, mostOpen int
}

// startMixedCluster starts processes that are named like "released edge" or "new worker", in order.
// A worker's key at the provider is its build, so a call shows who made it.
func startMixedCluster(t *testing.T, limits limits, processes []string) *mixedCluster {
	binaries := map[string]string{"released": released(t, "sluice"), "new": testbed.Binary(t)}
	c := &mixedCluster{t: t, limits: limits, provider: testbed.NewProvider(t)}
	c.provider.Handle(c.echo)
	natsURL := natscluster.Start(t, natscluster.Options{Nodes: 1}).URL()
	c.js = testbed.JetStream(t, natsURL)
	config := fmt.Sprintf(`
providers:
  main: {base_url: %q, api_key: "${BUILD}", limits: {rpm: %d, concurrency: %d, burst: %s}}
database: {url: %q}
`, c.provider.URL+"/v1", limits.rpm, limits.concurrency, burst, postgres.Start(t).URL())

	for _, process := range processes {
		build, role, _ := strings.Cut(process, " ")
		client := testbed.Serve(t, config, testbed.Executable(binaries[build]), testbed.Roles(role),
			testbed.NATS(natsURL), testbed.Env("BUILD="+build)).Client()
		switch role {
		case "edge":
			c.edges = append(c.edges, client)
		case "recorder":
			c.recorders = append(c.recorders, client)
		case "worker":
			c.workers++
		}
	}
	for _, edge := range c.edges {
		testbed.Eventually(t, "an edge to see every worker", func() bool { return edge.Status().Workers == c.workers })
	}
	return c
}

// echo stops counting a call before it answers, since the answer frees the slot.
func (c *mixedCluster) echo(call *testbed.Call) {
	c.countOpen(1)
	time.Sleep(callLength)
	c.countOpen(-1)
	half := len(call.Prompt) / piecesPerAnswer
	call.Reply(call.Prompt[:half], call.Prompt[half:])
}

func (c *mixedCluster) countOpen(change int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open += change
	c.mostOpen = max(c.mostOpen, c.open)
}
