package main

import (
	"context"
	"strings"

	toxiproxy "github.com/Shopify/toxiproxy/v2"
	"github.com/rs/zerolog"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// links are the proxies between one process and each NATS server.
type links []*toxiproxy.Proxy

func newLinks(t testbed.TB, cluster *natscluster.Cluster) (l links) {
	server := toxiproxy.NewServer(toxiproxy.NewMetricsContainer(nil), zerolog.Nop())
	for _, node := range cluster.Nodes {
		proxy := toxiproxy.NewProxy(server, node.Name, testbed.FreeAddress(t), node.Address)
		testbed.Check(t, "start a proxy", proxy.Start())
		t.Cleanup(proxy.Stop)
		l = append(l, proxy)
	}
	return l
}

func (l links) url() string {
	var urls []string
	for _, proxy := range l {
		urls = append(urls, "nats://"+proxy.Listen)
	}
	return strings.Join(urls, ",")
}

// cut drops the connections, with what is on its way, and refuses new ones.
func (l links) cut(t testbed.TB) (undo func()) {
	for _, proxy := range l {
		proxy.Stop()
	}
	return func() {
		for _, proxy := range l {
			testbed.Check(t, "start a proxy again", proxy.Start())
		}
	}
}

// delay holds back all that is sent, in each direction.
func (l links) delay(t testbed.TB) (undo func()) {
	for _, proxy := range l {
		for _, direction := range []string{"upstream", "downstream"} {
			toxic := `{"type": "latency", "stream": "` + direction + `", "attributes": {"latency": 300, "jitter": 200}}`
			_, err := proxy.Toxics.AddToxicJson(strings.NewReader(toxic))
			testbed.Check(t, "delay a proxy", err)
		}
	}
	return func() {
		for _, proxy := range l {
			proxy.Toxics.ResetToxics(context.Background())
		}
	}
}
