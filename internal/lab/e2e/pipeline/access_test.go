package pipeline

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestOpenEdgeServesOnlyItsOwnHostAndOrigin(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{})
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client()
	port := client.URL[strings.LastIndex(client.URL, ":"):]
	for _, foreign := range []*testbed.Client{
		client.With("Host", "site.example"+port), client.With("Host", "localhost.site.example"), client.With("Host", "127.0.0.1.site.example"),
		client.With("Origin", "https://site.example"), client.With("Origin", "null"), client.With("Origin", "http://127.0.0.1:1"),
	} {
		wantRefusal(t, testbed.ChatPath, foreign.Chat("hi"), 403, "origin_forbidden")
		wantRefusal(t, "/v1/usage", foreign.Get("/v1/usage"), 403, "origin_forbidden")
	}
	want(t, "calls", provider.Stats().Calls, 0)

	for _, own := range []*testbed.Client{
		client.With("Origin", client.URL), client.With("Host", "localhost"+port), client.With("Host", "[::1]"+port), client.Key("any key at all"),
	} {
		own.Chat("hi").Want(http.StatusOK)
	}
	want(t, "default tenant", client.Submit("hi").Tenant, "default")
	job := client.Tenant("acme").Priority("urgent").Submit("hi")
	want(t, "named", job.Tenant+" "+job.Priority, "acme urgent")
}

func TestKeysAreKeptToTheirTenantAndPriority(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{})
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+`
keys: [{key: acme-key, tenant: acme, max_priority: high}, {key: zeta-key, tenant: zeta}]
admin_key: admin-key`).Client()
	acme, zeta, admin := client.With("X-Api-Key", "acme-key"), client.Key("zeta-key"), client.Key("admin-key")
	for _, path := range heldPaths {
		body := bodyFor(path, "m", "hi")
		wantRefusal(t, path, client.Post(path, body), 401, "invalid_api_key")
		wantRefusal(t, path, client.Key("wrong").Post(path, body), 401, "invalid_api_key")
		wantRefusal(t, path, acme.Tenant("zeta").Post(path, body), 403, "tenant_forbidden")
		wantRefusal(t, path, acme.Priority("urgent").Post(path, body), 403, "priority_forbidden")
	}
	id := acme.With("Host", "sluice.example").Submit("hi").ID
	wantSuccess(t, admin, id)
	for _, part := range []string{"", "/result", "/wait?topic=AI_READY"} {
		wantRefusal(t, part, zeta.Get("/v1/jobs/"+id+part), 404, "job_not_found")
	}
	want(t, "acme's usage", acme.Usage(1, "tenant")[0].Group("tenant"), "acme")
	want(t, "zeta's usage", len(zeta.Usage(0, "tenant")), 0)
	wantRefusal(t, "/v1/status", acme.Get("/v1/status"), 403, "forbidden")
}
