// Package natscluster runs real nats-server processes on loopback: a cluster of three, or one alone.
//
//	func TestMain(m *testing.M) { testbed.Main(m) }
//
//	cluster := natscluster.Start(t, natscluster.Options{})
//	sluice := testbed.Serve(t, config+"nats: {replicas: 3}", testbed.NATS(cluster.URL()))
//	cluster.Leader("SLUICE_QUEUE").Kill()
package natscluster

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// Options say what to run. With none it is three open servers.
type Options struct {
	// Nodes is the number of servers. One runs without clustering.
	Nodes int
	// Config is added to each server's configuration: tls, accounts, authorization and the like.
	Config string
	// JetStream is added inside the jetstream block, like "max_file_store: 64MB".
	JetStream string
	// Cluster is added inside the cluster block, like "no_advertise: true".
	Cluster string
}

// Cluster is a set of servers that are killed when the test ends.
type Cluster struct {
	Nodes []*Node

	t       testbed.TB
	options Options
}

// Node is one server. Its Process, which is nil until Start, kills, freezes and restarts it.
// Restart keeps the data and waits only until the server runs, since a quorum may be lacking.
type Node struct {
	*testbed.Process
	// Address is the host and port for clients.
	Name, Address        string
	StoreDir, ConfigPath string

	route, monitor string
}

// Start runs the servers and waits until JetStream is ready on all.
func Start(t testbed.TB, options Options) *Cluster {
	t.Helper()
	c := New(t, options)
	c.Start()
	return c
}

// New reserves addresses and writes configurations but runs nothing, so that Sluice can start first.
func New(t testbed.TB, options Options) *Cluster {
	t.Helper()
	c := &Cluster{t: t}
	for range cmp.Or(options.Nodes, 3) {
		c.addNode()
	}
	c.Reconfigure(options)
	return c
}

func (c *Cluster) addNode() *Node {
	dir := c.t.TempDir()
	node := &Node{
		Name: fmt.Sprintf("nats-%d", len(c.Nodes)+1), StoreDir: filepath.Join(dir, "store"), ConfigPath: filepath.Join(dir, "nats.conf"),
		Address: testbed.FreeAddress(c.t), route: testbed.FreeAddress(c.t), monitor: testbed.FreeAddress(c.t),
	}
	c.Nodes = append(c.Nodes, node)
	return node
}

// Grow adds a server to a running cluster, and waits until all are Healthy.
func (c *Cluster) Grow() {
	c.t.Helper()
	node := c.addNode()
	c.Reconfigure(c.options)
	node.Process = testbed.Start(c.t, nil, Binary(c.t), "--config", node.ConfigPath)
	c.WaitHealthy()
}

// Start runs the servers of a New cluster and waits until JetStream is ready on all.
func (c *Cluster) Start() {
	c.t.Helper()
	for _, node := range c.Nodes {
		node.Process = testbed.Start(c.t, nil, Binary(c.t), "--config", node.ConfigPath)
	}
	for _, node := range c.Nodes {
		node.WaitReady("http://" + node.monitor + "/healthz?js-enabled-only=true")
	}
	c.WaitHealthy()
}

// Reconfigure rewrites the configurations, for each node's next Restart or SIGHUP. Nodes is ignored.
func (c *Cluster) Reconfigure(options Options) {
	c.t.Helper()
	c.options = options
	for _, node := range c.Nodes {
		testbed.Check(c.t, "configure "+node.Name, os.WriteFile(node.ConfigPath, []byte(c.configOf(node)), 0o600))
	}
}

func (c *Cluster) configOf(node *Node) string {
	config := fmt.Sprintf("server_name: %s\nlisten: %q\nhttp: %q\njetstream {\nstore_dir: %q\n%s\n}\n%s\n",
		node.Name, node.Address, node.monitor, node.StoreDir, c.options.JetStream, c.options.Config)
	if len(c.Nodes) == 1 {
		return config
	}
	var routes []string
	for _, peer := range c.Nodes {
		routes = append(routes, fmt.Sprintf("%q", "nats://"+peer.route))
	}
	return config + fmt.Sprintf("cluster {\nname: sluice\nlisten: %q\nroutes: [%s]\n%s\n}\n",
		node.route, strings.Join(routes, ", "), c.options.Cluster)
}

// URL lists all servers, as nats.url takes them.
func (c *Cluster) URL() string {
	var urls []string
	for _, node := range c.Nodes {
		urls = append(urls, node.URL())
	}
	return strings.Join(urls, ",")
}

// URL is that of this server alone.
func (n *Node) URL() string { return "nats://" + n.Address }

// MonitorURL is this server's monitoring port.
func (n *Node) MonitorURL() string { return "http://" + n.monitor }
