package release

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func respond(client *testbed.Client, previous string) testbed.Reply {
	return client.Post("/v1/responses", fmt.Sprintf(`{"model":"m","input":"hi","previous_response_id":%q}`, previous))
}

func storingProvider(t *testing.T) string {
	return testbed.OneProvider(testbed.Simulate(t, simulator.Options{StoreResponses: true}).URL, "")
}

func TestUnderTheReleasedPermissionsChainsGoOnAndStatusNamesWhatIsMissing(t *testing.T) {
	t.Parallel()
	servers := withReleasedPermissions(t)
	providers := storingProvider(t)
	as := func(user string) string {
		return providers + fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), user)
	}
	testbed.Serve(t, as("worker"), testbed.Roles("worker"))
	client := testbed.Serve(t, as("edge"), testbed.Roles("edge")).Client()
	respond(client, respond(client, "").Want(http.StatusOK).Get("id").Str).Want(http.StatusOK)
	testbed.Eventually(t, "status to name the subject for both processes", func() bool {
		return strings.Count(strings.Join(client.Status().Notes, " "), "$JS.API.STREAM.INFO.KV_SLUICE_OWNERS") == 2
	})

	config := filepath.Join(t.TempDir(), "sluice.yaml")
	testbed.Check(t, "write a configuration", os.WriteFile(config, []byte(as("backup")), 0o600))
	if testbed.Start(t, nil, testbed.Binary(t), "backup", "--config", config, config+".zip").ExitCode() != 0 {
		t.Error("the backup failed")
	}
}

func TestAChainGoesOnThroughAnUpgrade(t *testing.T) {
	t.Parallel()
	old := testbed.Executable(released(t, "sluice"))
	config, nats := storingProvider(t), testbed.NATS(natscluster.Start(t, natscluster.Options{Nodes: 1}).URL())
	oldWorker := testbed.Serve(t, config, nats, testbed.Roles("worker"), old)
	oldEdge := testbed.Serve(t, config, nats, testbed.Roles("edge"), old).Client().Tenant("ann")
	newEdge := testbed.Serve(t, config, nats, testbed.Roles("edge")).Client().Tenant("ann")
	id := ""
	goOn := func() {
		for _, edge := range []*testbed.Client{oldEdge, newEdge, oldEdge} {
			id = respond(edge, id).Want(http.StatusOK).Get("id").Str
		}
	}
	goOn()
	testbed.Serve(t, config, nats, testbed.Roles("worker"))
	oldWorker.Stop()
	goOn()
	respond(newEdge.Tenant("bob"), id).Want(http.StatusNotFound)
}
