package usage

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// Two answers use up each of the budgets.
const plans = `
plans:
  free: {priority: low, max_queued: 2, budget: {daily_tokens: 30}}
  monthly_tokens: {budget: {monthly_tokens: 36}}
  daily_usd: {budget: {daily_usd: 0.00004}}
  monthly_usd: {budget: {monthly_usd: 0.00005}}
  pro: {priority: high}
default_plan: free
tenants:
  monthly_tokens: {plan: monthly_tokens}
  daily_usd: {plan: daily_usd}
  monthly_usd: {plan: monthly_usd}
`

// awaitOverBudget asks with jobs that wait for an input, which spend nothing.
func awaitOverBudget(t *testing.T, client *testbed.Client) {
	t.Helper()
	testbed.Eventually(t, "a 402", func() bool {
		idle := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("hi"), Inputs: []string{"never"}}
		return client.Post("/v1/jobs", idle).Status == http.StatusPaymentRequired
	})
}

func tenantOf(client *testbed.Client, name string) api.Tenant {
	return testbed.Decode[api.Tenant](client.Get("/v1/tenants/"+name), http.StatusOK)
}

func TestEachBudgetStopsNewWorkOnEveryEdge(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, plans)
	second := sluice.Join("edge")
	budgets := []string{"daily_tokens", "monthly_tokens", "daily_usd", "monthly_usd"}
	for _, name := range budgets {
		sluice.Client().Tenant(name).With(api.HeaderIdempotencyKey, "first").Chat("hi").Want(http.StatusOK)
	}
	for _, name := range budgets {
		testbed.Eventually(t, "the totals", func() bool { return tenantOf(second.Client(), name).Spent.DailyTokens == inputTokens+outputTokens })
		second.Client().Tenant(name).Chat("hi").Want(http.StatusOK)
	}
	for _, name := range budgets {
		client := second.Client().Tenant(name)
		awaitOverBudget(t, client)
		refused(t, client.Chat("hi"), api.OverBudget, name)
		// What was paid for can still be collected.
		client.With(api.HeaderIdempotencyKey, "first").Chat("hi").Want(http.StatusOK)
	}
	equal(t, "calls", len(provider.Seen()), 8)
	second.Client().Tenant("newcomer").Chat("hi").Want(http.StatusOK)

	sluice.Restart()
	refused(t, sluice.Client().Tenant("daily_usd").Chat("hi"), api.OverBudget, "daily_usd")
}

func TestPlanChangesAtRunTime(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, plans)
	admin, second := sluice.Client(), sluice.Join("edge").Client()
	const name, escaped = "a.>/b c", "a.%3E%2Fb%20c"
	tenant := second.Tenant(name)
	change := func(plan string) testbed.Reply {
		return admin.Do(http.MethodPut, "/v1/tenants/"+escaped, api.PlanChange{Plan: plan})
	}
	admin.Pause(api.Pause{})
	equal(t, "the default plan's priority", tenant.Submit("one").Priority, "low")
	tenant.Submit("two")
	refused(t, tenant.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: tenant.ChatBody("three")}), api.TenantQueueFull, "2")
	admin.Resume(api.Pause{})
	awaitOverBudget(t, tenant)

	refused(t, change("gold"), api.InvalidRequest, "gold")
	equal(t, "the changed tenant", change("pro").Want(http.StatusOK).Get("tenant").Str, name)
	testbed.Eventually(t, "the new plan", func() bool { return tenantOf(second, escaped).Plan == "pro" })
	equal(t, "the new plan's priority", tenant.Submit("four").Priority, "high")
	sluice.Restart()
	equal(t, "the plan after a restart", tenantOf(admin, escaped).Plan, "pro")
	change("").Want(http.StatusOK)
	refused(t, admin.Tenant(name).Chat("hi"), api.OverBudget, "free")
}
