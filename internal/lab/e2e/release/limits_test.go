package release

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

func TestStatusNamesWhatKeepsTenantsLimitsFromHolding(t *testing.T) {
	t.Parallel()
	permissions, err := os.ReadFile(released(t, "src/docs/nats-permissions.conf"))
	testbed.Check(t, "read the permissions", err)
	var users string
	for _, role := range []string{"edge", "worker", "recorder", "backup"} {
		users += fmt.Sprintf("{user: %s, password: p, permissions: $SLUICE_%s}\n", role, strings.ToUpper(role))
	}
	users = "\nauthorization {users: [" + users + "]}"
	servers, provider := natscluster.Start(t, natscluster.Options{Nodes: 1, Config: string(permissions) + users}), testbed.NewProvider(t)
	provider.Handle((*testbed.Call).Simulate)
	as := func(user string) string {
		return testbed.OneProvider(provider.URL, "") + fmt.Sprintf("nats: {url: %q, user: %s, password: p}\n", servers.URL(), user)
	}
	const plans = "plans: {slow: {limits: {rpm: 1}}, hard: {budget: {daily_tokens: 900, hard: true}}}\ntenants: {slow: {plan: slow}, hard: {plan: hard}}\n"
	testbed.Serve(t, as("worker")+plans, testbed.Roles("worker"))
	client := testbed.Serve(t, as("edge")+plans, testbed.Roles("edge")).Client()

	client.Tenant("slow").Chat("hi").Want(http.StatusOK)
	for subject, reply := range map[string]testbed.Reply{
		"$KV.SLUICE_TENANTS.use.*":   client.Tenant("hard").Chat("hi", `"max_tokens": 5`),
		"$KV.SLUICE_TENANTS.terms.*": client.Do(http.MethodPut, "/v1/tenants/slow", `{"limits": {"rpm": 2}}`),
	} {
		if !strings.Contains(reply.Get("error.message").Str, subject) {
			t.Errorf("got %d %s, want an error that names %s", reply.Status, reply.Body, subject)
		}
	}
	testbed.Serve(t, as("worker"), testbed.Roles("worker"), testbed.Executable(released(t, "sluice")))
	for _, note := range []string{"TENANTS.use.*", "TENANTS.terms.*", "ignores tenants' limits"} {
		testbed.Eventually(t, "a note with "+note, func() bool { return strings.Contains(strings.Join(client.Status().Notes, " "), note) })
	}
}
