package cluster

import (
	"encoding/json"
	"fmt"
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

// A replicated stream is read in another way than a single one, so both are tried.
func TestRolesStartedBeforeNATSDoEverythingWithTheDocumentedPermissions(t *testing.T) {
	t.Parallel()
	for _, nodes := range []int{1, 3} {
		t.Run(fmt.Sprint(nodes, " servers"), func(t *testing.T) {
			t.Parallel()
			servers, provider := newSecured(t, nodes), echoing(t)
			config := testbed.OneProvider(provider.URL, unlimited) +
				fmt.Sprintf("admin_key: admin\nplans: {pro: {priority: high}}\ndatabase: {url: %q}\n", postgres.Start(t).URL())
			var processes []*testbed.Sluice
			for _, role := range []string{"edge", "worker", "recorder", "worker"} {
				processes = append(processes, testbed.Serve(t, config+servers.settings(role)+"jobs: {max_lanes: 2}\n", testbed.Roles(role), testbed.Unready()))
			}
			for _, process := range processes {
				waitForProbe(t, process, "/healthz", http.StatusOK)
				waitForProbe(t, process, "/readyz", http.StatusServiceUnavailable)
			}
			servers.Start()
			for _, process := range processes {
				process.WaitReady(process.URL + "/readyz")
			}
			edge, worker, operator := processes[0], processes[1], servers.connect("operator")
			for info := range operator.ListStreams(t.Context()).Info() {
				if info.Config.Replicas != nodes {
					t.Errorf("%s has %d replicas, want %d", info.Config.Name, info.Config.Replicas, nodes)
				}
			}

			client := edge.Client().Key("admin")
			useHeldCalls(t, client)
			useKeptJobs(t, client, operator)
			useDeadlines(t, client)
			useBatches(t, client)
			useAdministration(client)
			useStoredResponses(t, client)
			succeeds(t, "backup", "--config", writeFile(t, []byte(config+servers.settings("backup"))), filepath.Join(t.TempDir(), "backup.zip"))

			// Other limits make a worker update the streams, and the keeper remove all that has ended.
			edge.Kill()
			processes[3].Stop()
			worker.Reconfigure(config + servers.settings("worker") + "jobs: {retention: 1s, lease: 1s, max_response_ids: 2}\nbatches: {retention: 1s}\n")
			worker.Stop()
			worker.Restart()
			for _, stream := range []string{"SLUICE_OUTCOMES", "SLUICE_QUEUE", "SLUICE_CHUNKS", "SLUICE_JOURNAL", "SLUICE_USAGE", "KV_SLUICE_JOBS"} {
				testbed.AwaitEmpty(t, operator, stream)
			}
			testbed.Eventually(t, "the owners to be trimmed", func() bool {
				owners, err := operator.Stream(t.Context(), "KV_SLUICE_OWNERS")
				return err == nil && owners.CachedInfo().State.Msgs == 2
			})
			for _, node := range servers.Nodes {
				for line := range strings.Lines(node.Logs()) {
					if strings.Contains(line, "Violation") {
						t.Error(line)
					}
				}
			}
		})
	}
}

func useHeldCalls(t *testing.T, client *testbed.Client) {
	for _, prompt := range []string{"held", large("held")} {
		if got := client.Chat(prompt).Want(http.StatusOK).Text(); got != prompt {
			t.Fatalf("a held call answered %.60q", got)
		}
		if got := testbed.Text(client.StreamChat(prompt).Rest()); got != prompt {
			t.Fatalf("a held stream answered %.60q", got)
		}
	}
	client.Get("/v1/models").Want(http.StatusOK)
}

func useKeptJobs(t *testing.T, client *testbed.Client, operator jetstream.JetStream) {
	// There are more tenants than lanes.
	for i, prompt := range []string{"one", "two", large("three")} {
		client := client.Tenant(fmt.Sprint("tenant-", i))
		job := client.With(api.HeaderIdempotencyKey, "once").Submit(prompt)
		wantAnswer(t, client, job.ID, prompt)
		client.Do(http.MethodDelete, "/v1/jobs/"+job.ID, nil).Want(http.StatusOK)
	}
	streamed := client.Submit("streamed", `"stream":true`)
	if got := testbed.Text(client.Stream(http.MethodGet, "/v1/jobs/"+streamed.ID+"/stream", nil).Rest()); got != "streamed" {
		t.Fatalf("a kept stream answered %q", got)
	}
	client.Do(http.MethodDelete, "/v1/jobs/"+streamed.ID, nil).Want(http.StatusOK)
	waiting := submitWithInput(client)
	putInput(client, waiting.ID, large("input"))
	wantAnswer(t, client, waiting.ID, large("input"))

	intakeJob, _ := json.Marshal(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("published")})
	_, err := operator.Publish(t.Context(), "sluice.intake.v1.service", intakeJob)
	testbed.Check(t, "publish a job", err)
	if got := client.Get("/v1/events?tenant=service&timeout=300").Get("data.0.status").String(); got != "succeeded" {
		t.Fatalf("a published job is %q", got)
	}
}

func useDeadlines(t *testing.T, client *testbed.Client) {
	client.Pause(api.Pause{})
	for _, header := range []string{api.HeaderExpiresIn, api.HeaderMaxWait} {
		wantStatus(t, client, client.With(header, "0.1").Submit("late").ID, api.Expired)
	}
	cancelled := client.With(api.HeaderExpiresIn, "3600").Submit("cancelled")
	client.Job(cancelled.ID)
	client.Get("/v1/jobs?status=queued").Want(http.StatusOK)
	client.Post("/v1/jobs/"+cancelled.ID+"/cancel", nil).Want(http.StatusOK)
	client.Resume(api.Pause{})
	retried := testbed.Decode[api.Job](client.Post("/v1/jobs/"+cancelled.ID+"/retry", nil), http.StatusAccepted)
	wantAnswer(t, client, retried.ID, "cancelled")
}

func useBatches(t *testing.T, client *testbed.Client) {
	output := wantBatchOutput(t, client, startBatch(t, client, 3), 3)
	client.Get("/v1/batches").Want(http.StatusOK)
	client.Get("/v1/files").Want(http.StatusOK)
	client.Do(http.MethodDelete, "/v1/files/"+output, nil).Want(http.StatusOK)

	client.Pause(api.Pause{})
	cancelled := startBatch(t, client, 2)
	client.Post("/v1/batches/"+cancelled+"/cancel", nil).Want(http.StatusOK)
	waitForBatch(t, client, cancelled, "cancelled")
	client.Resume(api.Pause{})
}

func useStoredResponses(t *testing.T, client *testbed.Client) {
	first := client.Post("/v1/responses", `{"model":"m","input":"hi"}`).Want(http.StatusOK)
	next := fmt.Sprintf(`{"model":"m","input":"and?","previous_response_id":%q}`, first.Get("id").Str)
	client.Post("/v1/responses", next).Want(http.StatusOK)
	client.Tenant("another").Post("/v1/responses", next).Want(http.StatusNotFound)
	if notes := client.Status().Notes; notes != nil {
		t.Errorf("status has the notes %q", notes)
	}
}

func useAdministration(client *testbed.Client) {
	key := testbed.Decode[api.Key](client.Post("/v1/keys", api.Key{Tenant: "acme"}), http.StatusCreated)
	client.Do(http.MethodPut, "/v1/tenants/acme", `{"plan": "pro", "limits": {"concurrency": 5}}`).Want(http.StatusOK)
	client.Key(key.Secret).Chat("with a key").Want(http.StatusOK)
	client.Do(http.MethodDelete, "/v1/keys/"+key.ID, nil).Want(http.StatusOK)
	client.Do(http.MethodPut, "/v1/limits", `{"quota": "main", "concurrency": 50}`).Want(http.StatusOK)
	client.Status()
	client.Metrics()
	client.Usage(15)
	client.Get("/v1/tenants/acme").Want(http.StatusOK)
}

func TestDocumentedPermissionsKeepTheRolesApart(t *testing.T) {
	t.Parallel()
	servers := newSecured(t, 1)
	servers.Start()
	for user, forbidden := range map[string]struct{ publish, subscribe string }{
		"edge":     {"$JS.API.STREAM.DELETE.SLUICE_QUEUE", "sluice.inbox.worker.>"},
		"worker":   {"$JS.API.DIRECT.GET.KV_SLUICE_KEYS", "sluice.inbox.edge.>"},
		"recorder": {"$JS.API.DIRECT.GET.KV_SLUICE_JOBS", "sluice.workers.offer"},
		"backup":   {"sluice.queue.main.normal.default", "sluice.inbox.edge.>"},
	} {
		refusals := make(chan error, 2)
		conn := servers.connect(user, nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { refusals <- err })).Conn()
		testbed.Check(t, "publish", conn.Publish(forbidden.publish, nil))
		_, err := conn.SubscribeSync(forbidden.subscribe)
		testbed.Check(t, "subscribe", err)
		for _, subject := range []string{forbidden.publish, forbidden.subscribe} {
			if err := testbed.Receive(t, user+" to be refused "+subject, refusals); !strings.Contains(err.Error(), subject) {
				t.Errorf("%s: got %v, want a refusal of %s", user, err, subject)
			}
		}
	}
}
