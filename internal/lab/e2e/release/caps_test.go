package release

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestACapCountsWhatTheReleaseStoredUnderTheReleasedPermissions(t *testing.T) {
	t.Parallel()
	servers := withReleasedPermissions(t)
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply("done") })
	serve := func(role, settings string, options ...testbed.Option) *testbed.Client {
		login := fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), role)
		return testbed.Serve(t, testbed.OneProvider(provider.URL, "")+login+settings, append(options, testbed.Roles(role))...).Client().Tenant("acme")
	}
	release := testbed.Executable(released(t, "sluice"))
	old := serve("edge", "", release)
	serve("worker", "", release)
	old.WaitForBatch(old.StartBatch("line").ID)
	for _, size := range []int{300 << 10, 600 << 10} {
		old.Wait(old.Submit(strings.Repeat("x", size), `"stream": true`).ID)
	}

	capped := serve("edge", "plans: {small: {max_stored: 1MiB}}\ndefault_plan: small\n")
	testbed.Eventually(t, "the count", func() bool {
		stored := capped.Get("/v1/tenants/acme").Get("stored_bytes").Int()
		return stored > 900<<10 && stored < 920<<10
	})
	job := api.Submission{URL: testbed.ChatPath, Body: capped.ChatBody(strings.Repeat("x", 100<<10))}
	if code := capped.Post("/v1/jobs", job).ErrorCode(); code != api.TenantStorageFull.Name {
		t.Errorf("a job past the cap got %q", code)
	}
	capped.Tenant("other").Post("/v1/jobs", job).Want(http.StatusAccepted)
	for line := range strings.Lines(servers.Nodes[0].Logs()) {
		if strings.Contains(line, "Violation") && !refusesNewPermission(strings.TrimSpace(line)) {
			t.Error(line)
		}
	}
}
