package release

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func eventsOf(client *testbed.Client, id, after string) []testbed.Event {
	return client.With("Last-Event-ID", after).Stream(http.MethodGet, "/v1/jobs/"+id+"/stream", nil).Rest()
}

func TestStreamsArePackedOnlyOnceTheReleasedEdgeHasLeft(t *testing.T) {
	t.Parallel()
	old := testbed.Executable(released(t, "sluice"))
	servers := natscluster.Start(t, natscluster.Options{Nodes: 1})
	nats, js := testbed.NATS(servers.URL()), testbed.JetStream(t, servers.URL())
	config := testbed.OneProvider(testbed.Simulate(t, simulator.Options{}).URL, "") + "jobs: {lease: 2s}\n"
	oldWorker := testbed.Serve(t, config, nats, testbed.Roles("worker"), old)
	oldEdge := testbed.Serve(t, config, nats, testbed.Roles("edge"), old)
	job := oldEdge.Client().Submit("hi", `"stream":true`)
	events := eventsOf(oldEdge.Client(), job.ID, "")
	client := testbed.Serve(t, config, nats).Client()
	oldWorker.Stop()

	// Each round of the keeper asks for released edges. Five would be enough to pack the stream and remove its frames.
	asked, err := js.Conn().SubscribeSync("sluice.bell.ready.probe")
	testbed.Check(t, "listen", err)
	for range 2 * 5 {
		_, err := asked.NextMsg(testbed.Patience)
		testbed.Check(t, "wait for a round", err)
	}
	testbed.Check(t, "stop listening", asked.Unsubscribe())
	if got := eventsOf(oldEdge.Client(), job.ID, ""); !slices.Equal(got, events) {
		t.Errorf("the released edge now sends %v, want %v", got, events)
	}

	oldEdge.Stop()
	testbed.AwaitEmpty(t, js, "SLUICE_CHUNKS")
	if got := eventsOf(client, job.ID, events[1].ID); !slices.Equal(got, events[2:]) {
		t.Errorf("resuming from a released edge's id gives %v, want %v", got, events[2:])
	}

	oldEdge.Restart()
	oldEdge.WaitReady(oldEdge.URL + "/readyz")
	wantAnswer(t, oldEdge.Client(), job.ID, testbed.Text(events))
	oldEdge.Client().Do(http.MethodDelete, "/v1/jobs/"+job.ID, nil).Want(http.StatusOK)
	if jobs, _ := servers.Nodes[0].Stream("KV_SLUICE_JOBS"); jobs.State.Msgs != 1 {
		t.Errorf("after an erase by the released edge, %d keys are left, want only the record", jobs.State.Msgs)
	}
}

func TestUnderTheReleasedPermissionsStatusSaysWhyStreamsAreNotPacked(t *testing.T) {
	t.Parallel()
	servers, provider := withReleasedPermissions(t), testbed.Simulate(t, simulator.Options{})
	as := func(user string) string {
		return testbed.OneProvider(provider.URL, "") + fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), user)
	}
	testbed.Serve(t, as("worker"), testbed.Roles("worker"))
	client := testbed.Serve(t, as("edge"), testbed.Roles("edge")).Client()
	job := client.Submit("hi", `"stream":true`)
	wantAnswer(t, client, job.ID, testbed.Text(eventsOf(client, job.ID, "")))
	testbed.Eventually(t, "status to name the subject", func() bool {
		return strings.Contains(strings.Join(client.Status().Notes, " "), "$JS.API.DIRECT.GET.SLUICE_CHUNKS")
	})
}
