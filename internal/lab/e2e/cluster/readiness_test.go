package cluster

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

func TestNoProcessIsReadyWithoutAQuorum(t *testing.T) {
	t.Parallel()
	servers := natscluster.Start(t, natscluster.Options{})
	sluice := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, unlimited)+"nats: {replicas: 3}\njobs: {lease: 3s}\n", testbed.NATS(servers.URL()))
	client := sluice.Client()
	job := submitWithInput(client)

	// The server that is left still takes connections.
	for _, node := range servers.Nodes[1:] {
		node.Stop()
	}
	waitForProbe(t, sluice, "/readyz", http.StatusServiceUnavailable)
	waitForProbe(t, sluice, "/healthz", http.StatusOK)

	for _, node := range servers.Nodes[1:] {
		node.Restart()
	}
	waitForProbe(t, sluice, "/readyz", http.StatusOK)
	testbed.Eventually(t, "an input to be taken", func() bool {
		return client.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/text", "after").Status == http.StatusOK
	})
	wantAnswer(t, client, job.ID, "after")
}

func TestOnlyALoneRecorderWaitsForTheDatabase(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	database.Stop()
	sluice := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, unlimited)+fmt.Sprintf("database: {url: %q}\n", database.URL()))
	recorder, client := sluice.Join("recorder", testbed.Unready()), sluice.Client()
	recorder.WaitLog("cannot use the ledger's database")
	waitForProbe(t, recorder, "/readyz", http.StatusServiceUnavailable)
	client.Chat("hello").Want(http.StatusOK)
	if code := client.Get("/v1/usage").Want(http.StatusServiceUnavailable).ErrorCode(); code != api.LedgerUnavailable.Name {
		t.Errorf("a report was refused with %q", code)
	}

	database.Start()
	waitForProbe(t, recorder, "/readyz", http.StatusOK)
	testbed.Eventually(t, "the call to be booked", func() bool { return client.Get("/v1/usage").Get("data.0.requests").Int() == 1 })
}

func TestAProcessThatNATSTurnsAwaySaysWhyAndStopsWhenTold(t *testing.T) {
	t.Parallel()
	servers := newSecured(t, 1)
	servers.Start()
	for reason, settings := range map[string]string{
		"uthorization": servers.settings("stranger"),
		"certificate":  fmt.Sprintf("nats: {url: %q, user: edge, password: %s}\n", servers.URL(), natsPassword),
	} {
		sluice := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, "")+settings, testbed.Unready())
		sluice.WaitLog(reason)
		waitForProbe(t, sluice, "/readyz", http.StatusServiceUnavailable)
		if code := sluice.Stop(); code != 0 || strings.Contains(sluice.Logs(), natsPassword) {
			t.Errorf("exit code %d, or the password is in the log", code)
		}
	}
}

func TestTheEmbeddedServerIsNotOpenBeyondLoopback(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, "")
	for _, listen := range []string{"0.0.0.0:0", ":0", "[::]:0"} {
		file := writeFile(t, fmt.Appendf(nil, "%slisten: 127.0.0.1:0\nnats: {listen: %q}\n", config, listen))
		failsWith(t, "beyond loopback", "serve", "--config", file)
	}

	sluice := testbed.Serve(t, config+"nats: {token: secret}\n")
	if _, err := nats.Connect(sluice.NATSURL, nats.Timeout(testbed.Patience)); !errors.Is(err, nats.ErrAuthorization) {
		t.Errorf("a client without the token got %v", err)
	}
	sluice.Join("edge").Client().Chat("hello").Want(http.StatusOK)
}
