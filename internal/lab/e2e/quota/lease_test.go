package quota

import (
	"strings"
	"testing"
	"time"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/rs/zerolog"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestACallLongerThanItsLeaseIsMadeOnce(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{Latency: 5 * time.Second})
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"jobs: {lease: 2s}")
	sluice.Join("worker")
	client := sluice.Client()
	first, held, last := client.Submit("a"), client.BeginChat("b"), client.Submit("c")
	wantEnd(t, client, first.ID, api.Succeeded)
	wantEnd(t, client, last.ID, api.Succeeded)
	if reply, stats := held.Reply(), provider.Stats(); reply.Text() == "" || stats.Calls != 3 || stats.PeakConcurrency != 1 {
		t.Errorf("got %s and %+v", reply.Body, stats)
	}
}

func TestAnotherWorkerTakesTheJobAndSlotOfOneThatLostNATSAndDied(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"jobs: {lease: 2s}", testbed.Roles("edge"))
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(prometheus.NewRegistry()), zerolog.Nop())
	link := toxiproxy.NewProxy(server, "nats", testbed.FreeAddress(t), strings.TrimPrefix(edge.NATSURL, "nats://"))
	testbed.Check(t, "start the proxy", link.Start())
	defer link.Stop()
	doomed, client := edge.Join("worker", testbed.NATS("nats://"+link.Listen)), edge.Client()
	job := client.Submit("hi")
	provider.Next()

	link.Stop()
	doomed.WaitLog("lost the connection to NATS")
	doomed.Kill()
	edge.Join("worker")
	provider.Next().Reply("from the second")
	if wantEnd(t, client, job.ID, api.Succeeded); client.Result(job.ID).Text() != "from the second" {
		t.Errorf("got %s", client.Result(job.ID).Body)
	}
}
