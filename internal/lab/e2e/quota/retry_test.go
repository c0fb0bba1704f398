package quota

import (
	"fmt"
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func refuse(call *testbed.Call, header, value string) time.Time {
	at := time.Now()
	call.Status(http.StatusTooManyRequests, map[string]string{header: value}, `{"error":{"message":"slow down"}}`)
	return at
}

func TestARefusedJobWaitsAsLongAsItIsAskedAndSpendsNoAttempt(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "", "retry: {max_attempts: 1}")
	held := client.BeginChat("hi")
	call := provider.Next()
	for _, c := range []struct {
		header, value string
		wait          time.Duration
	}{{"Retry-After", "1", time.Second}, {"Retry-After", "3", 3 * time.Second}, {"Retry-After-Ms", "1500", 1500 * time.Millisecond}} {
		refused := refuse(call, c.header, c.value)
		if call = provider.Next(); call.At.Sub(refused) < c.wait {
			t.Fatalf("the gap after %s: %s was %v", c.header, c.value, call.At.Sub(refused))
		}
	}
	call.Reply("at last")
	if reply := held.Reply(); reply.Text() != "at last" || reply.Header.Get(api.HeaderAttempts) != "1" {
		t.Errorf("got %s, %v", reply.Body, reply.Header)
	}
}

func TestACooldownHoldsAWholeQuotaOnEveryWorkerAndNoOther(t *testing.T) {
	t.Parallel()
	shared, other := testbed.NewProvider(t), testbed.NewProvider(t)
	other.Handle((*testbed.Call).Simulate)
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers: {shared: {base_url: %s/v1, limits: {rpm: 60000}}, other: {base_url: %s/v1}}
models: {a: [{provider: shared}], b: [{provider: shared}], c: [{provider: other}]}`, shared.URL, other.URL))
	sluice.Join("worker")
	client := sluice.Client()
	client.Model("a").Submit("first")
	refused := refuse(shared.Next(), "Retry-After", "6")
	testbed.Eventually(t, "the cool-down", func() bool { return client.Get("/v1/status").Get(`quotas.#(name=="shared").cooldown_until`).Exists() })
	for range 3 {
		client.Model("b").Submit("kept")
		client.Model("b").BeginChat("held")
	}
	client.Model("c").Chat("elsewhere").Want(http.StatusOK)
	for range 7 {
		if call := shared.Next(); call.At.Sub(refused) < 6*time.Second || call.At.Before(other.Seen()[0].At) {
			t.Fatalf("a call for %s came %v after the 429", call.Model, call.At.Sub(refused))
		}
	}
}

func TestAJobThatAlwaysFailsGetsItsAttemptsAndNoMore(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "", "retry: {max_attempts: 3, base: 10ms}")
	provider.Handle(func(call *testbed.Call) {
		call.Status(http.StatusInternalServerError, nil, `{"error":{"message":"oops"}}`)
	})
	if job := wantEnd(t, client, client.Submit("kept").ID, api.Failed); job.Attempts != 3 || len(provider.Seen()) != 3 {
		t.Errorf("%d calls for %+v", len(provider.Seen()), job)
	}
	if reply := client.Chat("held"); reply.Status != http.StatusInternalServerError || reply.Header.Get("X-Should-Retry") != "false" || len(provider.Seen()) != 6 {
		t.Errorf("got %d %v after %d calls", reply.Status, reply.Header, len(provider.Seen()))
	}
}

func TestJobsThatWaitOutADelayKeepNoOneWaiting(t *testing.T) {
	t.Parallel()
	const delayed = 2000
	_, client, provider := serve(t, "concurrency: 4", "retry: {base: 1h, cap: 1h}")
	provider.Handle(func(call *testbed.Call) {
		if call.Prompt == "fine" {
			call.Reply("ok")
		} else {
			call.Status(http.StatusServiceUnavailable, map[string]string{"Retry-After": "3600"}, `{}`)
		}
	})
	// An answer among every few faults keeps the provider from counting as down.
	for i := range delayed {
		if client.Submit("fails"); i%5 == 4 {
			client.Chat("fine").Want(http.StatusOK)
		}
	}
	wantEnd(t, client, client.Submit("fine").ID, api.Succeeded)
	if calls, depth := len(provider.Seen()), client.Depth(); calls != delayed+delayed/5+1 || depth < delayed-4 {
		t.Errorf("%d calls were made and %d jobs wait", calls, depth)
	}
}
