package natscluster

import (
	"encoding/json"
	"net/http"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// The monitoring port needs no credentials, whatever the clients' port demands.
// The timeout passes over a frozen server.
var monitor = http.Client{Timeout: time.Second, Transport: &http.Transport{DisableKeepAlives: true}}

func (n *Node) ask(path string, into any) bool {
	reply, err := monitor.Get("http://" + n.monitor + path)
	if err != nil {
		return false
	}
	defer reply.Body.Close()
	return reply.StatusCode == http.StatusOK && json.NewDecoder(reply.Body).Decode(into) == nil
}

// Healthy reports whether the server knows the cluster's leader and has caught up on all streams and consumers.
func (n *Node) Healthy() bool { return n.ask("/healthz", new(server.HealthStatus)) }

// WaitHealthy waits until every server is Healthy.
func (c *Cluster) WaitHealthy() {
	c.t.Helper()
	for _, node := range c.Nodes {
		testbed.Eventually(c.t, node.Name+" to be healthy", node.Healthy)
	}
}

// Leader waits until a server says that it leads the stream, in any account, and returns it.
func (c *Cluster) Leader(stream string) *Node {
	c.t.Helper()
	var leader *Node
	testbed.Eventually(c.t, "a leader of "+stream, func() bool {
		for _, leader = range c.Nodes {
			if detail, ok := leader.Stream(stream); ok && (len(c.Nodes) == 1 || detail.Cluster != nil && detail.Cluster.Leader == leader.Name) {
				return true
			}
		}
		return false
	})
	return leader
}

// Stream is this server's view of a stream. It is false if the server has none or does not answer.
func (n *Node) Stream(name string) (server.StreamDetail, bool) {
	var info server.JSInfo
	if n.ask("/jsz?streams=true&config=true", &info) {
		for _, account := range info.AccountDetails {
			for _, stream := range account.Streams {
				if stream.Name == name {
					return stream, true
				}
			}
		}
	}
	return server.StreamDetail{}, false
}
