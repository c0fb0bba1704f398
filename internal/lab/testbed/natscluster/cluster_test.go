package natscluster

import (
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

func makeStream(t *testing.T, cluster *Cluster, options ...nats.Option) {
	t.Helper()
	conn, err := nats.Connect(cluster.URL(), options...)
	testbed.Check(t, "connect", err)
	defer conn.Close()
	js, err := jetstream.New(conn)
	testbed.Check(t, "open JetStream", err)
	testbed.Eventually(t, "a stream", func() bool {
		_, err := js.CreateStream(t.Context(), jetstream.StreamConfig{Name: "S", Replicas: len(cluster.Nodes)})
		return err == nil
	})
}

func TestAnotherNodeLeadsAfterTheLeaderStops(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{})
	makeStream(t, cluster)
	first := cluster.Leader("S")
	first.Stop()
	if cluster.Leader("S") == first {
		t.Fatalf("%s has stopped, but is named as the leader", first.Name)
	}
	first.Restart()
	testbed.Eventually(t, "the stream on the restarted node", func() bool {
		_, ok := first.Stream("S")
		return ok
	})
}

func TestOneNodeTakesFurtherConfiguration(t *testing.T) {
	t.Parallel()
	cluster := Start(t, Options{Nodes: 1, Config: "authorization {token: secret}"})
	if conn, err := nats.Connect(cluster.URL()); err == nil {
		conn.Close()
		t.Fatal("connected without the token")
	}
	makeStream(t, cluster, nats.Token("secret"))
	if cluster.Leader("S") != cluster.Nodes[0] {
		t.Fatal("the only node is not the leader")
	}
}
