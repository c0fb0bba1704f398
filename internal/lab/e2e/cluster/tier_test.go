package cluster

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// The first keeper stands still with its request to make the batch on the way, and comes back after another has sent the jobs.
func TestTwoKeepersMakeOneBatchWithTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	servers, provider := newSecured(t, 1), simulator.New(simulator.Options{})
	servers.Start()
	var creates atomic.Int64
	arrived, goOn, passed := make(chan struct{}), make(chan struct{}), make(chan struct{})
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/batches") && creates.Add(1) == 1 {
			close(arrived)
			<-goOn
			defer close(passed)
		}
		provider.ServeHTTP(w, r)
	}))
	t.Cleanup(func() { slow.Config.Close() })
	config := fmt.Sprintf("providers: {main: {base_url: %q, batch: {gather: 100ms, poll: 100ms}}}\n"+
		"models: {'*': [{provider: main, tier: batch}]}\njobs: {lease: 1s}\n", slow.URL+"/v1")
	client := testbed.Serve(t, config+servers.settings("edge"), testbed.Roles("edge")).Client()
	first := testbed.Serve(t, config+servers.settings("worker"), testbed.Roles("worker"))
	job := client.Submit("hello", `"stream": true`)
	testbed.Receive(t, "the request", arrived)
	first.Freeze()

	testbed.Serve(t, config+servers.settings("worker"), testbed.Roles("worker"))
	client.Wait(job.ID)
	close(goOn)
	testbed.Receive(t, "the late request to be dealt with", passed)
	first.Thaw()
	testbed.Eventually(t, "both workers, and no remote batch", func() bool {
		status := client.Status()
		return status.Workers == 2 && len(status.RemoteBatches) == 0
	})
	if stats := provider.Stats().Batch; stats.Made != 1 || stats.Lines != 1 || stats.Stored != 0 || client.Result(job.ID).Text() == "" {
		t.Errorf("the provider has %+v", stats)
	}
	if logs := servers.Nodes[0].Logs(); strings.Contains(logs, "Violation") {
		t.Error(logs)
	}
}
