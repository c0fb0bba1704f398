package reload

import (
	"fmt"
	"math"
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// priced serves the model "m" at that many dollars for each token of an answer.
func priced(provider *testbed.Provider, dollars int) string {
	return fmt.Sprintf("providers: {main: {base_url: %q, limits: {%s}, models: {m: {price: {output: %d}}}}}\n", provider.URL+"/v1", unlimited, dollars*1e6)
}

// wantPrice waits until that many calls are booked, and checks what the tenant paid for each token.
func wantPrice(t *testing.T, sluice *testbed.Sluice, calls int, tenant string, dollars float64) {
	t.Helper()
	for _, row := range sluice.Client().Usage(calls, "tenant") {
		if *row.Tenant != tenant {
			continue
		}
		if row.OutputTokens == 0 || math.Abs(row.CostUSD-dollars*float64(row.OutputTokens)) > 1e-6 {
			t.Errorf("%s paid $%v for %d tokens, want $%v each", tenant, row.CostUSD, row.OutputTokens, dollars)
		}
		return
	}
	t.Errorf("%s has no usage", tenant)
}

func TestPricesChange(t *testing.T) {
	t.Parallel()
	provider := echoing(t)
	sluice := testbed.Serve(t, priced(provider, 1))
	client := sluice.Client().Model("m")
	client.Tenant("before").Chat("hello").Want(http.StatusOK)
	reload(t, priced(provider, 3), sluice)
	client.Tenant("after").Chat("hello").Want(http.StatusOK)
	wantPrice(t, sluice, 2, "before", 1)
	wantPrice(t, sluice, 2, "after", 3)
}

func TestLimitsChangeForJobsThatAreQueuedAlready(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited+", concurrency: 1"))
	client := sluice.Client()
	for range 5 {
		client.Submit("hello")
	}
	open := []*testbed.Call{provider.Next()}

	reload(t, testbed.OneProvider(provider.URL, unlimited+", concurrency: 3"), sluice)
	open = append(open, provider.Next(), provider.Next())

	reload(t, testbed.OneProvider(provider.URL, unlimited+", concurrency: 1"), sluice)
	for _, call := range open[1:] {
		call.Reply("hi")
	}
	client.Usage(2)
	if calls := len(provider.Seen()); calls != 3 {
		t.Errorf("%d calls began, though the one slot is still taken", calls)
	}
	open[0].Reply("hi")
	provider.Next().Reply("hi")
	provider.Next().Reply("hi")
}

func TestRunningCallsKeepTheirTimeoutsAndPriceWhileNewCallsGetTheNew(t *testing.T) {
	t.Parallel()
	old, next := testbed.NewProvider(t), testbed.NewProvider(t)
	sluice := testbed.Serve(t, priced(old, 1))
	client := sluice.Client().Model("m").Tenant("running")
	stream := client.StreamChat("held")
	streamed := old.Next()
	streamed.Token("one ")
	stream.NextText()
	job := client.Submit("kept")
	kept := old.Next()

	reload(t, priced(next, 3)+"timeouts: {first_byte: 300ms, silence: 300ms, call: 1s}\nretry: {max_attempts: 1}\n", sluice)
	// The provider never answers this call. When it has timed out, the running ones have been silent for longer.
	late := client.Tenant("late").BeginChat("late")
	next.Next()
	if reply := late.Reply(); reply.Status < http.StatusInternalServerError {
		t.Errorf("a call past the new timeout got %d: %s", reply.Status, reply.Body)
	}

	streamed.Reply("two")
	kept.Reply("answer")
	if got := testbed.Text(stream.Rest()); got != "two" {
		t.Errorf("the stream went on with %q", got)
	}
	if status := client.Wait(job.ID).Status; status != api.Succeeded || client.Result(job.ID).Text() != "answer" {
		t.Errorf("the running job is %s", status)
	}
	wantPrice(t, sluice, 3, "running", 1)
}

func TestQueuedCallsKeepToLimitsThatPassFromTheProviderToItsModel(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	const limits = "limits: {" + unlimited + ", concurrency: 1}"
	config := func(settings string) string {
		return fmt.Sprintf("providers: {main: {base_url: %q, %s}}\n", provider.URL+"/v1", settings)
	}
	sluice := testbed.Serve(t, config(limits+", models: {m: {}}"))
	client, pause := sluice.Client().Model("m"), api.Pause{Provider: "main"}
	client.Post("/v1/pause", pause).Want(http.StatusOK)
	calls := []*testbed.Pending{client.BeginChat("one"), client.BeginChat("two"), client.BeginChat("three")}
	testbed.Eventually(t, "the calls to be queued", func() bool { return client.Depth() == len(calls) })

	reload(t, config("models: {m: {"+limits+"}}"), sluice)
	client.Post("/v1/resume", pause).Want(http.StatusOK)
	open := provider.Next()
	js := testbed.JetStream(t, sluice.NATSURL)
	testbed.Eventually(t, "the calls to be in the model's queue", func() bool {
		queue, err := js.Stream(t.Context(), "SLUICE_QUEUE")
		return err == nil && queue.CachedInfo().State.FirstSeq > uint64(len(calls)) && client.Depth() == len(calls)-1
	})
	for begun := 1; begun <= len(calls); begun++ {
		if seen := len(provider.Seen()); seen != begun {
			t.Fatalf("%d calls began after %d had ended, with one slot", seen, begun-1)
		}
		open.Reply("hi")
		if begun < len(calls) {
			open = provider.Next()
		}
	}
	for _, call := range calls {
		call.Reply().Want(http.StatusOK)
	}
}

func TestAJobExpiresAtItsOwnTimeWhateverExpiresInBecomes(t *testing.T) {
	t.Parallel()
	config := func(expiresIn string) string {
		return testbed.OneProvider("http://"+testbed.FreeAddress(t), unlimited) + "jobs: {expires_in: " + expiresIn + "}\n"
	}
	sluice := testbed.Serve(t, config("6s"))
	client := sluice.Client()
	client.Post("/v1/pause", api.Pause{Provider: "main"}).Want(http.StatusOK)
	wantOnTime := func(job api.Job) {
		t.Helper()
		client.Wait(job.ID)
		ended := client.Job(job.ID)
		if late := ended.EndedAt.Sub(*job.ExpiresAt); ended.Status != api.Expired || late < 0 {
			t.Errorf("a job is %s, %v after its expires_at", ended.Status, late)
		}
	}
	long := client.Submit("admitted before it was lowered")
	reload(t, config("1s"), sluice)
	wantOnTime(client.Submit("admitted while it was low"))
	if status := client.Job(long.ID).Status; status == api.Expired && time.Now().Before(*long.ExpiresAt) {
		t.Error("the older job expired with the shorter time")
	}
	short := client.Submit("admitted before it was raised")
	reload(t, config("1h"), sluice)
	wantOnTime(short)
	wantOnTime(long)
}
