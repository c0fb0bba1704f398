package release

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestJobsSkipTheBatchTierUntilTheReleasedWorkerIsGone(t *testing.T) {
	t.Parallel()
	servers, provider := withReleasedPermissions(t), testbed.Simulate(t, simulator.Options{})
	as := func(user string) string {
		return fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), user)
	}
	config := fmt.Sprintf("providers: {main: {base_url: %q, batch: {gather: 100ms, poll: 100ms}}}\n"+
		"models: {'*': [{provider: main, tier: batch}, {provider: main}]}\n", provider.URL+"/v1")
	client := testbed.Serve(t, config+as("edge"), testbed.Roles("edge")).Client()
	old := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+as("worker"), testbed.Roles("worker"), testbed.Executable(released(t, "sluice")))
	named := func() bool {
		return strings.Contains(strings.Join(client.Status().Notes, " "), "jobs skip the batch tier")
	}
	wantTier := func(tier string) {
		id := client.Submit("hello").ID
		client.Wait(id)
		if job := client.Job(id); job.Status != api.Succeeded || job.Tier != tier {
			t.Errorf("got %+v, want the tier %q", job, tier)
		}
	}
	testbed.Eventually(t, "status to name the old worker", named)
	wantTier("")

	old.Stop()
	testbed.Serve(t, config+as("worker"), testbed.Roles("worker"))
	testbed.Eventually(t, "the old worker to be gone", func() bool { return !named() })
	wantTier("batch")
}
