package reload

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestKeysChange(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	sluice := testbed.Serve(t, config+"admin_key: old-admin\nkeys: [{key: old, tenant: acme}, {key: moved, tenant: acme}]\n")
	client := sluice.Client()
	made := testbed.Decode[api.Key](client.Key("old-admin").Post("/v1/keys", api.Key{Tenant: "made"}), http.StatusCreated)
	client.Key("old").Chat("hello").Want(http.StatusOK)

	reload(t, config+"admin_key: new-admin\nkeys: [{key: new, tenant: acme}, {key: moved, tenant: zeta}]\n", sluice)
	client.Key("old").Chat("hello").Want(http.StatusUnauthorized)
	client.Key("old-admin").Get("/v1/status").Want(http.StatusUnauthorized)
	client.Key("new-admin").Get("/v1/status").Want(http.StatusOK)
	for key, tenant := range map[string]string{"new": "acme", "moved": "zeta", made.Secret: "made"} {
		if got := client.Key(key).Submit("hello").Tenant; got != tenant {
			t.Errorf("a job is %s's, want %s's", got, tenant)
		}
	}
}

func TestRemovingEveryKeyIsWarnedOf(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	sluice := testbed.Serve(t, config+"admin_key: admin\n")
	reload(t, config, sluice)
	sluice.WaitLog("no longer has keys")
}

func TestPlansChange(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited) + "default_plan: free\n"
	sluice := testbed.Serve(t, config+"plans: {free: {priority: low}}\n")
	client := sluice.Client().Tenant("acme")
	client.Chat("hello").Want(http.StatusOK)

	reload(t, config+"plans: {free: {priority: low, budget: {daily_tokens: 1}}, pro: {priority: high}}\n", sluice)
	testbed.Eventually(t, "the new budget to refuse a call", func() bool { return client.Chat("hello").Status == http.StatusPaymentRequired })

	reload(t, config+"plans: {free: {priority: low}, pro: {priority: high}}\ntenants: {acme: {plan: pro}}\n", sluice)
	if got := client.Submit("hello").Priority; got != "high" {
		t.Errorf("the job's priority is %s, want that of the new plan", got)
	}
}
