package charts_test

import (
	"net/http"
	"testing"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestTheRolesWorkTogetherOnTheRenderedConfiguration(t *testing.T) {
	provider := testbed.Simulate(t, simulator.Options{Key: "provider-key"})
	config := render(t, "--set=nats.auth=token,nats.replicas=1,nats.monitorUrl=none",
		"--set-json", `config.providers.main={"base_url": "`+provider.URL+`/v1", "api_key": "${OPENAI_API_KEY}"}`).config(t)

	// The official NATS chart allows no streams in memory; here a limit of zero would mean the default.
	nats, err := server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, Authorization: "nats-token", NoSigs: true,
		JetStream: true, StoreDir: t.TempDir(), JetStreamMaxMemory: 1, JetStreamMaxStore: 50 << 30,
	})
	testbed.Check(t, "make a NATS server", err)
	nats.Start()
	t.Cleanup(nats.Shutdown)
	if !nats.ReadyForConnections(testbed.Patience) {
		t.Fatal("NATS did not start")
	}

	database := "DATABASE_URL=" + postgres.Start(t).URL() + "?sslmode=disable"
	pods := map[string]*testbed.Sluice{}
	for role, secrets := range map[string][]string{
		"edge": {"SLUICE_ADMIN_KEY=admin-key", database}, "worker": {"OPENAI_API_KEY=provider-key"}, "recorder": {database},
	} {
		pods[role] = testbed.Serve(t, config, testbed.Roles(role), testbed.NATS(nats.ClientURL()),
			testbed.Env("NATS_TOKEN=nats-token"), testbed.Env(secrets...))
		for _, path := range []string{"/healthz", "/readyz", "/metrics"} {
			if status := getAsTheKubelet(t, pods[role].URL+path); status != http.StatusOK {
				t.Errorf("the %s answers %s with %d", role, path, status)
			}
		}
	}
	client := pods["edge"].Client().Key("admin-key")
	client.Chat("hello").Want(http.StatusOK)
	client.Usage(1)
}

// getAsTheKubelet has no key, and names the pod's own address as the host.
func getAsTheKubelet(t *testing.T, url string) (status int) {
	request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, url, nil)
	testbed.Check(t, "make a request", err)
	request.Host = "192.0.2.7:8080"
	reply, err := http.DefaultClient.Do(request)
	testbed.Check(t, "get "+url, err)
	defer reply.Body.Close()
	return reply.StatusCode
}
