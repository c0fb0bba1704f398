package limits

import (
	"fmt"
	"math"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// A token of output costs a hundredth of a cent, and input is free. Each model has a quota of its own.
const providers = `
providers:
  main:
    base_url: "%[1]s/v1"
    models:
      test-model: {price: {input: 0, output: 100}, limits: {concurrency: 500}}
      second: {price: {input: 0, output: 100}, limits: {concurrency: 500}}
      bounded: {price: {input: 0, output: 100}, limits: {concurrency: 500}, max_output: 300}
      narrow: {price: {input: 0, output: 100}, limits: {concurrency: 1}}
models:
  chain: [{provider: main, model: test-model, max_wait: 200ms}, {provider: main, model: second}]
  narrow-first: [{provider: main, model: narrow, max_wait: 200ms}, {provider: main, model: second}]
  "*": [{provider: main}]
`

// mayCostACent is a field of a request.
const mayCostACent = `"max_tokens": 100`

func configFor(provider *testbed.Provider, more string) string {
	return fmt.Sprintf(providers, provider.URL) + more
}

// onPlan is the configuration that puts the tenant acme on a plan.
func onPlan(plan string) string {
	return "plans: {own: {" + plan + "}}\ntenants: {acme: {plan: own}}\n"
}

func serve(t *testing.T, more string) (*testbed.Sluice, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	return testbed.Serve(t, configFor(provider, more)), provider
}

// answer ends a call with that many tokens of output.
func answer(call *testbed.Call, tokens int) {
	call.Status(http.StatusOK, nil, fmt.Sprintf(`{"choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":10,"completion_tokens":%d}}`, tokens))
}

func costHalfACent(call *testbed.Call) { answer(call, 50) }

func acme(client *testbed.Client) api.Tenant {
	return testbed.Decode[api.Tenant](client.Get("/v1/tenants/acme"), http.StatusOK)
}

func awaitWaiting(t *testing.T, client *testbed.Client, jobs int, reason string) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("status to show %d jobs that wait for %s", jobs, reason), func() bool {
		status := client.Status()
		return status.OwnLimitWaiting == jobs && len(status.Tenants) == 1 && status.Tenants[0].Waiting == jobs && status.Tenants[0].WaitsFor == reason
	})
}

// awaitBudget waits for what the hard budget has charged and reserved, in cents.
func awaitBudget(t *testing.T, client *testbed.Client, charged, reserved float64) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("%v cents charged and %v reserved", charged, reserved), func() bool {
		tenant := acme(client)
		return math.Abs(100*tenant.Charged.MonthlyUSD-charged)+math.Abs(100*tenant.Reserved.MonthlyUSD-reserved) < 1e-6
	})
}

func wantRefusal(t *testing.T, reply testbed.Reply, code api.Code, cause string) {
	t.Helper()
	if reply.Status != code.Status || reply.ErrorCode() != code.Name || !strings.Contains(reply.Get("error.message").Str, cause) {
		t.Errorf("got %d %.300s, want %d %s naming %q", reply.Status, reply.Body, code.Status, code.Name, cause)
	}
}

func wantFailure(t *testing.T, client *testbed.Client, job api.Job, code api.Code, cause string) {
	t.Helper()
	client.Wait(job.ID)
	if job = client.Job(job.ID); job.Status != api.Failed || job.Error.Code != code.Name || !strings.Contains(job.Error.Message, cause) {
		t.Errorf("the job is %s with %+v, want %s naming %q", job.Status, job.Error, code.Name, cause)
	}
}

func wantCalls(t *testing.T, provider *testbed.Provider, want int) {
	t.Helper()
	if got := len(provider.Seen()); got != want {
		t.Fatalf("the provider got %d calls, want %d", got, want)
	}
}

// command runs the binary against a process, and returns what it printed.
func command(t *testing.T, sluice *testbed.Sluice, args ...string) string {
	t.Helper()
	process := testbed.Start(t, []string{"SLUICE_URL=" + sluice.URL}, testbed.Binary(t), args...)
	if code := process.ExitCode(); code != 0 {
		t.Fatalf("sluice %s exited with %d: %s", args, code, process.Logs())
	}
	return process.Logs()
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is not in:\n%s", part, text)
		}
	}
}
