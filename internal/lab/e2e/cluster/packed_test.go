package cluster

import (
	"net/http"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAStreamIsPackedOnReplicasUnderThePermissionsAndSurvivesARestore(t *testing.T) {
	t.Parallel()
	servers, provider := newSecured(t, 3), testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply("one ", "two ", "three") })
	servers.Start()
	config := testbed.OneProvider(provider.URL, unlimited) + "jobs: {lease: 3s}\n"
	testbed.Serve(t, config+servers.settings("worker"), testbed.Roles("worker"))
	client := testbed.Serve(t, config+servers.settings("edge"), testbed.Roles("edge")).Client()
	path := "/v1/jobs/" + client.Submit("hi", `"stream":true`).ID + "/stream"
	events := client.Stream(http.MethodGet, path, nil).Rest()
	operator := servers.connect("operator")
	testbed.AwaitEmpty(t, operator, "SLUICE_CHUNKS")
	testbed.Eventually(t, "only the record, the answer and the pack", func() bool {
		return streamInfo(t, operator, "KV_SLUICE_JOBS").State.Msgs == 3
	})

	backup := filepath.Join(t.TempDir(), "backup.zip")
	succeeds(t, "backup", "--config", writeFile(t, []byte(config+servers.settings("backup"))), backup)
	for _, edge := range []*testbed.Client{client, restored(t, config, backup).Client()} {
		if got := edge.With("Last-Event-ID", events[0].ID).Stream(http.MethodGet, path, nil).Rest(); !slices.Equal(got, events[1:]) {
			t.Errorf("the stream goes on with %v, want %v", got, events[1:])
		}
	}
}
