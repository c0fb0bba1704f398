package limits

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

// wave makes that many calls at once, and counts those that are answered. The rest must get 402.
func wave(t *testing.T, calls int, edges ...*testbed.Sluice) (answered int) {
	t.Helper()
	var clients []*testbed.Client
	for _, edge := range edges {
		clients = append(clients, edge.Client().Tenant("acme"))
	}
	pending := make([]*testbed.Pending, calls)
	for i := range pending {
		pending[i] = clients[i%len(clients)].BeginChat("hi", mayCostACent)
	}
	for _, call := range pending {
		if reply := call.Reply(); reply.Status == http.StatusOK {
			answered++
		} else {
			wantRefusal(t, reply, api.OverBudget, "budget")
		}
	}
	return answered
}

func TestWavesOfCallsStayWithinAHardBudget(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 1, hard: true}"))
	second := sluice.Join("edge,worker")
	provider.Handle(costHalfACent)
	answered := wave(t, 1000, sluice, second) + wave(t, 1000, sluice, second)
	// The last half cent is less than a call may cost.
	if answered != 199 {
		t.Errorf("%d calls were answered", answered)
	}
	wantCalls(t, provider, answered)
	testbed.Eventually(t, "the ledger to have $0.995", func() bool { return acme(sluice.Client()).Spent.MonthlyUSD == 0.995 })
	awaitBudget(t, second.Client(), 99.5, 0)
	sluice.Client().Tenant("other").Chat("hi").Want(http.StatusOK)
}

func TestAJobThatOnlyReservationsKeepOutWaits(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {daily_usd: 0.015, hard: true}"))
	client := sluice.Client().Tenant("acme")
	first := client.BeginChat("first", mayCostACent)
	running := provider.Next()
	next := client.Model("chain").Submit("next", mayCostACent)
	last := client.Model("chain").Submit("last", mayCostACent)
	awaitWaiting(t, sluice.Client(), 2, api.WaitsForReservations)
	client.With(api.HeaderMaxWait, "1").Chat("outlasts max_wait", mayCostACent).Want(http.StatusTooManyRequests)

	costHalfACent(running)
	first.Reply().Want(http.StatusOK)
	call := provider.Next()
	if call.Prompt != "next" || call.Model != "test-model" {
		t.Errorf("%q went to %s", call.Prompt, call.Model)
	}
	costHalfACent(call)
	client.Wait(next.ID)
	wantFailure(t, client, last, api.OverBudget, "hard daily_usd")
	provider.Handle(costHalfACent)
	client.Chat("a smaller call fits", `"max_tokens": 50`).Want(http.StatusOK)
}

func TestEachLineOfABatchIsHeldToTheBudget(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("limits: {concurrency: 3}, budget: {monthly_usd: 0.05, hard: true}"))
	provider.Handle(costHalfACent)
	client := sluice.Client().Tenant("acme").Model("bounded")
	counts := client.WaitForBatch(client.StartBatch(strings.Split("abcdefghijklmnopqrst", "")...).ID).Counts
	if counts.Completed != 5 || counts.Failed != 15 {
		t.Errorf("the batch has %+v", counts)
	}
}

func TestACallThatCostsNothingGivesItsReservationBack(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 0.01, hard: true}")+"retry: {base: 1ms}\n")
	client := sluice.Client().Tenant("acme")
	rejected := client.BeginChat("hi", mayCostACent)
	provider.Next().Status(http.StatusInternalServerError, nil, `{}`)
	provider.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "no"}}`)
	rejected.Reply().Want(http.StatusBadRequest)
	cancelled := client.Submit("hi", mayCostACent)
	provider.Next()
	client.Post("/v1/jobs/"+cancelled.ID+"/cancel", nil).Want(http.StatusOK)
	provider.Handle(costHalfACent)
	client.Chat("hi", mayCostACent).Want(http.StatusOK)
	awaitBudget(t, client, 0.5, 0)
}

func TestAHardBudgetRefusesWhatItCannotBound(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 0.05, hard: true}"))
	client := sluice.Client().Tenant("acme")
	wantRefusal(t, client.Chat("hi"), api.InvalidRequest, "max_tokens")
	wantRefusal(t, client.Chat("hi", `"max_output_tokens": 1`), api.InvalidRequest, "max_tokens")
	wantRefusal(t, client.Model("unpriced").Chat("hi", mayCostACent), api.UnpricedModel, "unpriced")
	wantRefusal(t, client.Chat("hi", mayCostACent, `"n": 6`), api.OverBudget, "$0.06")
	wantRefusal(t, client.Model("bounded").Chat("hi", `"n": 2`), api.OverBudget, "$0.06")
	wantRefusal(t, client.Post("/v1/responses/compact", `{"model": "test-model", "input": "hi", "max_output_tokens": 1}`), api.InvalidRequest, "on this route")

	// A job with an input is judged by its worker.
	job := client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{text}}"), Inputs: []string{"text"}})
	client.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/text", "hi")
	wantFailure(t, client, job, api.InvalidRequest, "max_tokens")
	wantCalls(t, provider, 0)

	bounded := client.Model("bounded").BeginChat("hi")
	call := provider.Next()
	awaitBudget(t, client, 0, 3)
	costHalfACent(call)
	bounded.Reply().Want(http.StatusOK)

	// A budget in tokens needs no price.
	provider.Handle(costHalfACent)
	sluice.Client().Do(http.MethodPut, "/v1/tenants/counted", `{"budget": {"daily_tokens": 150, "hard": true}}`).Want(http.StatusOK)
	counted := sluice.Client().Tenant("counted").Model("unpriced")
	counted.Chat("hi", mayCostACent).Want(http.StatusOK)
	wantRefusal(t, counted.Chat("hi", mayCostACent), api.OverBudget, "hard daily_tokens")
}

func TestABudgetThatBecomesHardStartsFromTheLedgerAndWarns(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 0.05}"))
	provider.Handle(costHalfACent)
	admin := sluice.Client()
	warned := func(spent float64) float64 {
		testbed.Eventually(t, "the totals", func() bool {
			return acme(admin).Spent.MonthlyUSD == spent && admin.Metrics().Sum("sluice_budget_used_ratio") > spent/0.0501
		})
		return admin.Metrics().Sum("sluice_budget_warning_tenants", `budget="monthly_usd"`)
	}
	wave(t, 7, sluice)
	if got := warned(0.035); got != 0 {
		t.Errorf("at 70%% the metric is %v", got)
	}
	wave(t, 1, sluice)
	if got := warned(0.04); got != 1 {
		t.Errorf("at 80%% the metric is %v", got)
	}
	wantText(t, command(t, sluice, "status"), "80% of monthly_usd")

	wantText(t, command(t, sluice, "tenants", "set", "acme", "--hard"), "Budget: hard", "$0.0400")
	if answered := wave(t, 20, sluice); answered != 1 {
		t.Errorf("%d calls were answered", answered)
	}
}

func TestAHardBudgetHoldsWhileTheDatabaseIsDown(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 0.1, hard: true}")+fmt.Sprintf("database: {url: %q}\n", database.URL()))
	provider.Handle(costHalfACent)
	database.Kill()
	if answered := wave(t, 15, sluice) + wave(t, 15, sluice); answered != 19 {
		t.Errorf("%d calls were answered", answered)
	}
	database.Start()
	testbed.Eventually(t, "the ledger to catch up", func() bool { return acme(sluice.Client()).Spent.MonthlyUSD == 0.095 })
	awaitBudget(t, sluice.Client(), 9.5, 0)
}

func TestARestoreKeepsAHardBudget(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(costHalfACent)
	// With no recorder, only the budget's own state knows what was spent.
	sluice := testbed.Serve(t, configFor(provider, ""), testbed.Roles("edge,worker"))
	command(t, sluice, "tenants", "set", "acme", "--monthly-usd", "0.05", "--hard")
	wave(t, 6, sluice)
	awaitBudget(t, sluice.Client(), 3, 0)
	backUp(t, sluice)()
	if answered := wave(t, 20, sluice); answered != 3 {
		t.Errorf("%d calls were answered", answered)
	}
}

func TestAfterARestoreAHardBudgetRisesToTheLedger(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("budget: {monthly_usd: 1, hard: true}")+fmt.Sprintf("database: {url: %q}\n", postgres.Start(t).URL()))
	provider.Handle(costHalfACent)
	spend := func(calls int, total float64) {
		wave(t, calls, sluice)
		testbed.Eventually(t, "the totals", func() bool { return acme(sluice.Client()).Spent.MonthlyUSD == total })
	}
	spend(2, 0.01)
	restore := backUp(t, sluice)
	spend(4, 0.03)
	restore()
	awaitBudget(t, sluice.Client(), 3, 0)
}

// backUp returns a function that restarts the process from what it holds now.
func backUp(t *testing.T, sluice *testbed.Sluice) (restore func()) {
	backup := filepath.Join(t.TempDir(), "backup.zip")
	command(t, sluice, "backup", "--config", sluice.ConfigPath, backup)
	return func() {
		sluice.Stop()
		testbed.Check(t, "empty the folder", os.RemoveAll(sluice.DataDir))
		command(t, sluice, "restore", "--config", sluice.ConfigPath, backup)
		sluice.Restart()
	}
}
