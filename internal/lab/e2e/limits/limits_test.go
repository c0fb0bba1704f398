package limits

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestConcurrencyHoldsAcrossQuotasAndWorkersAndOthersUseTheRoom(t *testing.T) {
	t.Parallel()
	// Under strict scheduling, a higher priority that merely had work would stop the other tenant.
	sluice, provider := serve(t, onPlan("priority: high, limits: {concurrency: 2}")+"scheduling: strict\n")
	sluice.Join("worker")
	client := sluice.Client().Tenant("acme")
	var held []*testbed.Pending
	for _, model := range []string{"test-model", "second", "test-model", "second"} {
		held = append(held, client.Model(model).BeginChat("held"))
		client.Model(model).Submit("kept")
	}
	open := []*testbed.Call{provider.Next(), provider.Next()}
	awaitWaiting(t, sluice.Client(), 6, api.WaitsForConcurrency)
	wantText(t, command(t, sluice, "status"), "its own concurrency limit", "waits for tenant “acme”")
	if got := sluice.Client().Metrics().Sum("sluice_own_limit_waiting"); got != 6 {
		t.Errorf("the metric has %v jobs waiting", got)
	}

	other := sluice.Client().Tenant("other").Priority("low").Submit("other")
	provider.Next().Reply("hi")
	sluice.Client().Wait(other.ID)
	for calls := 3; calls < 9; calls++ {
		wantCalls(t, provider, calls)
		open[0].Reply("hi")
		open = append(open[1:], provider.Next())
	}
	for _, call := range open {
		call.Reply("hi")
	}
	for _, call := range held {
		call.Reply().Want(http.StatusOK)
	}
}

func TestARateMakesItsTenantWaitUntilItIsRaised(t *testing.T) {
	t.Parallel()
	for limit, plan := range map[string]string{api.WaitsForRPM: "rpm: 0.1", api.WaitsForTPM: "tpm: 10"} {
		t.Run(limit, func(t *testing.T) {
			t.Parallel()
			sluice, provider := serve(t, onPlan("limits: {"+plan+"}"))
			sluice.Join("worker")
			provider.Handle(costHalfACent)
			client := sluice.Client().Tenant("acme")
			client.Chat("first").Want(http.StatusOK)
			held, kept := client.BeginChat("held"), client.Model("second").Submit("kept")
			awaitWaiting(t, sluice.Client(), 2, limit)
			for range 20 {
				sluice.Client().Tenant("other").Chat("other").Want(http.StatusOK)
			}
			wantCalls(t, provider, 21)

			wantText(t, command(t, sluice, "tenants", "set", "acme", "--"+limit, "60000"), limit+" 60,000 (set for this tenant)")
			held.Reply().Want(http.StatusOK)
			if status := client.Wait(kept.ID).Status; status != api.Succeeded {
				t.Errorf("the kept job is %s", status)
			}
		})
	}
}

func TestWaitingForOnesOwnLimitMovesNoJob(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("limits: {concurrency: 1}"))
	client := sluice.Client().Tenant("acme")
	first := client.BeginChat("first")
	running := provider.Next()
	held, kept := client.Model("chain").BeginChat("held"), client.Model("chain").Submit("kept")
	awaitWaiting(t, sluice.Client(), 2, api.WaitsForConcurrency)

	// These outlast the target's max_wait. A caller's own bound holds where there is no next target.
	impatient := client.With(api.HeaderMaxWait, "1")
	late := impatient.Submit("late")
	wantRefusal(t, impatient.Chat("late"), api.MaxWaitPassed, api.HeaderMaxWait)
	if status := client.Wait(late.ID).Status; status != api.Expired {
		t.Errorf("the impatient job is %s", status)
	}

	running.Reply("hi")
	for range 2 {
		call := provider.Next()
		if call.Model != "test-model" {
			t.Errorf("%q moved to %s", call.Prompt, call.Model)
		}
		call.Reply("hi")
	}
	first.Reply().Want(http.StatusOK)
	held.Reply().Want(http.StatusOK)
	client.Wait(kept.ID)
}

func TestATenantWithRoomStillMovesOnFromABusyTarget(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("limits: {concurrency: 5}"))
	sluice.Client().Model("narrow").BeginChat("other")
	provider.Next()
	client := sluice.Client().Tenant("acme").Model("narrow-first")
	client.BeginChat("held")
	client.Submit("kept")
	for range 2 {
		if call := provider.Next(); call.Model != "second" {
			t.Errorf("%q went to %s", call.Prompt, call.Model)
		}
	}
}

func TestWaitingForOnesOwnLimitSendsNoJobToAnOverflowMember(t *testing.T) {
	t.Parallel()
	usual, spare := testbed.NewProvider(t), testbed.NewProvider(t)
	spare.Handle(costHalfACent)
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers: {usual: {base_url: "%s/v1", limits: {concurrency: 9}}, spare: {base_url: "%s/v1", limits: {concurrency: 9}}}
pools: {fleet: {members: [{provider: usual}, {provider: spare, overflow_after: 700ms}]}}
models: {"*": [{pool: fleet}]}
`, usual.URL, spare.URL)+onPlan("limits: {concurrency: 1}"))
	client := sluice.Client().Tenant("acme")
	var last api.Job
	for range 12 {
		last = client.Submit("kept")
	}
	running := usual.Next()
	client.With(api.HeaderMaxWait, "1").Chat("outlasts overflow_after").Want(http.StatusTooManyRequests)
	usual.Handle(costHalfACent)
	running.Reply("hi")
	client.Wait(last.ID)
	wantCalls(t, spare, 0)
}

func TestADeadWorkersSlotAndReservationLapse(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	config := configFor(provider, onPlan("limits: {concurrency: 1}, budget: {monthly_usd: 1, hard: true}")+"jobs: {lease: 2s}\n")
	sluice := testbed.Serve(t, config, testbed.Roles("edge,recorder"))
	doomed, client := sluice.Join("worker"), sluice.Client().Tenant("acme")
	job := client.Submit("kept", mayCostACent)
	provider.Next()
	awaitBudget(t, client, 0, 1)
	doomed.Kill()
	sluice.Join("worker")
	costHalfACent(provider.Next())
	client.Wait(job.ID)
	awaitBudget(t, client, 1.5, 0)
}

func TestATenantsOwnTermsChangeFieldByField(t *testing.T) {
	t.Parallel()
	sluice, _ := serve(t, "plans: {free: {limits: {rpm: 60, tpm: 900}, budget: {monthly_usd: 5}}, pro: {}}\ndefault_plan: pro\n")
	admin := sluice.Client()
	change := func(body string) testbed.Reply { return admin.Do(http.MethodPut, "/v1/tenants/acme", body) }
	want := func(got api.Tenant, plan string, limits api.TenantLimits, usd float64, hard bool) {
		t.Helper()
		if got.Plan != plan || got.Limits != limits || got.Budget != (api.Budget{Spend: api.Spend{MonthlyUSD: usd}, Hard: hard}) {
			t.Errorf("got %+v", got)
		}
	}
	after := func(body string) api.Tenant { return testbed.Decode[api.Tenant](change(body), http.StatusOK) }
	want(after(`{"plan": "free", "limits": {"rpm": 6}}`), "free", api.TenantLimits{RPM: 6, TPM: 900}, 5, false)
	want(after(`{"budget": {"hard": true}, "limits": {"concurrency": 2}}`), "free", api.TenantLimits{RPM: 6, TPM: 900, Concurrency: 2}, 5, true)
	want(after(`{"budget": {"monthly_usd": 7}, "limits": {"rpm": 0}}`), "free", api.TenantLimits{RPM: 60, TPM: 900, Concurrency: 2}, 7, true)
	want(after(`{"limits": null}`), "free", api.TenantLimits{RPM: 60, TPM: 900}, 7, true)

	wantRefusal(t, change(`{"plan": "pro", "limits": {"rpm": -1}}`), api.InvalidRequest, "rpm")
	wantRefusal(t, change(`{"limits": {"rmp": 1}}`), api.InvalidRequest, "rmp")
	wantRefusal(t, change(`{"budget": {"hard": "yes"}}`), api.InvalidRequest, "hard")
	wantRefusal(t, change(`{"budget": 5}`), api.InvalidRequest, "budget")
	want(acme(sluice.Join("edge").Client()), "free", api.TenantLimits{RPM: 60, TPM: 900}, 7, true)

	command(t, sluice, "tenants", "set", "acme", "--hard=false", "--monthly-usd", "9")
	want(acme(admin), "free", api.TenantLimits{RPM: 60, TPM: 900}, 9, false)
	command(t, sluice, "tenants", "set", "acme", "--reset")
	want(acme(admin), "pro", api.TenantLimits{}, 0, false)
	wantText(t, command(t, sluice, "tenants", "set", "acme", "--hard"), "Budget: none", "has no amount")
}

func TestOtherTenantsCostNoWrite(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "plans: {own: {limits: {rpm: 6000}}, soft: {budget: {monthly_usd: 1}}}\ndefault_plan: soft\ntenants: {acme: {plan: own}}\n")
	provider.Handle(costHalfACent)
	for _, tenant := range []string{"other", "acme"} {
		client := sluice.Client().Tenant(tenant)
		client.Chat("held").Want(http.StatusOK)
		client.Wait(client.Submit("kept").ID)
	}
	bucket, err := testbed.JetStream(t, sluice.NATSURL).Stream(t.Context(), "KV_SLUICE_TENANTS")
	testbed.Check(t, "find the bucket", err)
	info, err := bucket.Info(t.Context(), jetstream.WithSubjectFilter("$KV.SLUICE_TENANTS.use.*"))
	testbed.Check(t, "list its keys", err)
	if keys := info.State.Subjects; len(keys) != 1 || keys["$KV.SLUICE_TENANTS.use.acme"] != 1 {
		t.Errorf("the keys are %v", keys)
	}
}

func TestAForecastCountsTheTenantsOwnRate(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("limits: {rpm: 0.1}"))
	provider.Handle(costHalfACent)
	client := sluice.Client().Tenant("acme")
	client.Chat("first").Want(http.StatusOK)
	job := client.Job(client.Submit("kept").ID)
	if job.EstimatedStart == nil || time.Until(*job.EstimatedStart) < 5*time.Minute {
		t.Errorf("the job is to start at %v", job.EstimatedStart)
	}
}

func TestTheAgeThatAlertsUseLeavesOutJobsThatWaitForTheirOwnLimit(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, onPlan("limits: {concurrency: 1}"))
	client := sluice.Client().Model("narrow")
	ages := func() (all, eligible float64) {
		metrics := client.Metrics()
		return metrics.Sum("sluice_queue_oldest_seconds"), metrics.Sum("sluice_queue_oldest_eligible_seconds")
	}
	client.Tenant("acme").Submit("runs")
	running := provider.Next()
	client.Tenant("acme").Submit("waits for its tenant")
	awaitWaiting(t, client, 1, api.WaitsForConcurrency)
	if all, eligible := ages(); all <= 0 || eligible != 0 {
		t.Errorf("the ages are %v and %v", all, eligible)
	}
	client.Tenant("other").Submit("waits for the quota")
	testbed.Eventually(t, "the other tenant's job to count", func() bool {
		all, eligible := ages()
		return 0 < eligible && eligible < all
	})
	provider.Handle(costHalfACent)
	costHalfACent(running)
}
