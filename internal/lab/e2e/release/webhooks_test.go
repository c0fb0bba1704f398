package release

import (
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestStatusNamesWhatKeepsEventsFromAWebhookAndJobsGoOn(t *testing.T) {
	t.Parallel()
	servers := withReleasedPermissions(t)
	providers, webhooks := testbed.OneProvider(testbed.Simulate(t, simulator.Options{}).URL, ""), "webhooks:\n"+testbed.NewReceiver(t).Entry("app")
	as := func(user string) string {
		return providers + fmt.Sprintf("nats: {url: %q, user: %s, password: secret}\n", servers.URL(), user)
	}
	worker := testbed.Serve(t, as("worker")+webhooks, testbed.Roles("worker")).Client()
	client := testbed.Serve(t, as("edge")+webhooks, testbed.Roles("edge")).Client()
	client.Submit("hello")
	testbed.Eventually(t, "the job to be booked, and its event to be counted as lost", func() bool {
		metrics := worker.Metrics()
		return metrics.Sum("sluice_outcomes_total") == 1 && metrics.Sum("sluice_webhook_given_up_total") == 1
	})

	testbed.Serve(t, as("worker"), testbed.Roles("worker"), testbed.Executable(released(t, "sluice")))
	testbed.Eventually(t, "status to name the subject for both processes, and the old worker", func() bool {
		notes := strings.Join(client.Status().Notes, " ")
		return strings.Count(notes, "$JS.API.STREAM.INFO.SLUICE_WEBHOOKS") == 2 && strings.Contains(notes, "must be upgraded: webhooks")
	})
}
