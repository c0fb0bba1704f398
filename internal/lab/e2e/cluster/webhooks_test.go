package cluster

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestWebhooksWorkWithTheDocumentedPermissionsAndOutliveTheirSender(t *testing.T) {
	t.Parallel()
	servers, receiver := newSecured(t, 1), testbed.NewReceiver(t)
	servers.Start()
	var accepting atomic.Bool
	receiver.Answer(func(testbed.Delivery, http.ResponseWriter) int {
		if accepting.Load() {
			return http.StatusOK
		}
		return http.StatusBadGateway
	})
	config := testbed.OneProvider(echoing(t).URL, unlimited) + "jobs: {lease: 2s}\nwebhooks:\n" + receiver.Entry("app", "max_backlog: 3")
	client := testbed.Serve(t, config+servers.settings("edge"), testbed.Roles("edge")).Client()
	sender := testbed.Serve(t, config+servers.settings("worker"), testbed.Roles("worker"))
	for range 5 {
		client.Submit("hello")
	}
	testbed.Eventually(t, "a full backlog", func() bool {
		status := client.Status().Webhooks[0]
		return status.Backlog == 3 && status.GivenUp == 2 && status.Error == "HTTP 502"
	})

	testbed.Serve(t, config+servers.settings("worker"), testbed.Roles("worker"))
	sender.Kill()
	accepting.Store(true)
	receiver.Await(3)
	testbed.Eventually(t, "an empty backlog", func() bool { return client.Status().Webhooks[0].Backlog == 0 })
	for line := range strings.Lines(servers.Nodes[0].Logs()) {
		if strings.Contains(line, "Violation") {
			t.Error(line)
		}
	}
}
