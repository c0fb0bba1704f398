package webhooks

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// onPlan serves a provider that bills 100 tokens a call, to tenants with this budget.
func onPlan(t *testing.T, budget string, receiver *testbed.Receiver) *testbed.Sluice {
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		call.Status(http.StatusOK, nil, `{"choices":[{"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":10,"completion_tokens":90}}`)
	})
	return testbed.Serve(t, testbed.OneProvider(provider.URL, "rpm: 600000")+"plans: {free: {budget: {"+budget+"}}}\ndefault_plan: free\n"+
		webhooks(receiver.Entry("app", "events: [budget.warning, budget.exceeded]")))
}

func spend(client *testbed.Client, calls int) {
	for range calls {
		client.Chat("hi", `"max_tokens":90`).Want(http.StatusOK)
	}
}

func wantBudgetEvent(t *testing.T, delivery testbed.Delivery, eventType string, want api.BudgetUse) {
	t.Helper()
	event, got := decode[api.BudgetUse](t, delivery)
	want.Plan, want.Budget, want.Period = "free", "monthly_tokens", event.Timestamp.Format("2006-01")
	if event.Type != eventType || got != want {
		t.Errorf("got %s of %+v, want %s of %+v", event.Type, got, eventType, want)
	}
}

func TestABudgetsWarningAndEndAreEachAnnouncedOnceAcrossARestart(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	sluice := onPlan(t, "monthly_tokens: 1000", receiver)
	client := sluice.Client()
	spend(client.Tenant("modest"), 7)
	spend(client.Tenant("acme"), 8)
	wantBudgetEvent(t, receiver.Await(1)[0], "budget.warning", api.BudgetUse{Tenant: "acme", Limit: 1000, Spent: 800, Used: 0.8})

	awaitEmpty(t, client, "app")
	sluice.Stop()
	sluice.Restart()
	spend(client.Tenant("acme"), 2)
	wantBudgetEvent(t, receiver.Await(2)[1], "budget.exceeded", api.BudgetUse{Tenant: "acme", Limit: 1000, Spent: 1000, Used: 1})
	awaitEmpty(t, client, "app")
	if tries := len(receiver.Tries()); tries != 2 {
		t.Errorf("the receiver got %d requests", tries)
	}
}

func TestAHardBudgetIsExceededWhenItRefusesAJob(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	client := onPlan(t, "monthly_tokens: 1000, hard: true", receiver).Client().Tenant("acme")
	// The first refusals can come before a keeper listens.
	refuseUntil := func(events int, maxTokens string) []testbed.Delivery {
		testbed.Eventually(t, "an event", func() bool {
			client.Chat("hi", `"max_tokens":`+maxTokens).Want(http.StatusPaymentRequired)
			return len(receiver.Accepted()) >= events
		})
		return receiver.Accepted()
	}
	wantBudgetEvent(t, refuseUntil(1, "5000")[0], "budget.exceeded", api.BudgetUse{Tenant: "acme", Limit: 1000, Hard: true})

	spend(client, 9)
	client.Usage(9)
	last := refuseUntil(3, "90")[1:]
	slices.SortFunc(last, func(a, b testbed.Delivery) int { return strings.Compare(a.Type, b.Type) })
	wantBudgetEvent(t, last[0], "budget.exceeded", api.BudgetUse{Tenant: "acme", Limit: 1000, Spent: 900, Used: 0.9, Hard: true})
	if last[1].Type != "budget.warning" {
		t.Errorf("the other event is %s", last[1].Body)
	}
}
