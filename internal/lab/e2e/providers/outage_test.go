package providers

import (
	"net/http"
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func isDown(c *testbed.Client) bool {
	return slices.ContainsFunc(c.Status().Quotas, func(q api.QuotaStatus) bool { return q.Outage != nil })
}

func badKey(c *testbed.Call) {
	c.Status(http.StatusUnauthorized, nil, `{"error":{"message":"Incorrect API key provided","code":"invalid_api_key"}}`)
}

func TestJobsGoRoundAProviderThatIsDown(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.main.Handle(unavailable)
		r.backup.Handle(answerWith("saved"))
		for range 10 {
			want(t, "down before the tenth fault", isDown(r.Client), false)
			want(t, "provider", ask(r.Client, "fault")().Provider, "backup")
		}
		testbed.Eventually(t, "the outage", func() bool { return isDown(r.Client) })

		// One of these may become the probe, which stays open.
		r.main.Handle(nil)
		ended := make(chan outcome, 8)
		for range cap(ended) {
			wait := ask(r.Client, "during the outage")
			go func() { ended <- wait() }()
		}
		for range cap(ended) - 1 {
			want(t, "outcome", testbed.Receive(t, "an answer", ended), outcome{Provider: "backup", Attempts: 1, Text: "saved"})
		}
		r.main.Handle(answerWith("back"))
		select {
		case probe := <-r.main.Calls:
			probe.Reply("back")
			want(t, "the probe's answer", testbed.Receive(t, "an answer", ended).Text, "back")
		case last := <-ended:
			want(t, "the last job's code", last.Code, "")
		}
		testbed.Eventually(t, "main to answer again", func() bool { return ask(r.Client, "later")().Text == "back" })
	})
}

func TestKeptJobsGoRoundAProbeThatHangsInTheOnlySlot(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle(unavailable)
	r.backup.Handle(answerWith("saved"))
	for range 10 {
		r.Chat("fault").Want(http.StatusOK)
	}
	testbed.Eventually(t, "the outage", func() bool { return isDown(r.Client) })
	r.main.Handle(nil)
	r.Model("gpt").Submit("has no other target")
	r.main.Next()
	want(t, "outcome", kept(r.Client, "behind the probe")(), outcome{Provider: "backup", Attempts: 1, Text: "saved"})
}

func TestOneProbeAtATimeAmongWorkersAndKeptJobsSpendNoAttempts(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 8")+"retry: {max_attempts: 1, base: 1ms}")
	sluice.Join("worker")
	client := sluice.Client()
	ids := []string{client.Submit("first").ID}
	badKey(provider.Next())
	testbed.Eventually(t, "the outage", func() bool { return isDown(client) })
	for range 9 {
		ids = append(ids, client.Submit("waits").ID)
	}
	for probes := 1; probes <= 2; probes++ {
		probe := provider.Next()
		refusal := client.Chat("held").Want(http.StatusServiceUnavailable)
		want(t, "a held call's code", refusal.ErrorCode(), api.ProviderDown.Name)
		want(t, "calls while a probe is open", len(provider.Seen()), 1+probes)
		unavailable(probe)
	}
	provider.Handle(answerWith("back"))
	for _, id := range ids {
		want(t, "status", client.Wait(id).Status, api.Succeeded)
		want(t, "attempts", client.Job(id).Attempts, 1)
	}
}

func TestProbeThatGetsA400FailsAloneAndEndsTheOutage(t *testing.T) {
	t.Parallel()
	r := start(t)
	client := r.Model("gpt")
	ids := map[string]string{"a": client.Submit("a").ID}
	badKey(r.main.Next())
	ids["b"], ids["c"] = client.Submit("b").ID, client.Submit("c").ID
	probe := r.main.Next()
	want(t, "down during the probe", isDown(client), true)
	r.main.Handle(answerWith("back"))
	probe.Status(http.StatusBadRequest, nil, badRequest)
	for prompt, id := range ids {
		status := api.Succeeded
		if prompt == probe.Prompt {
			status = api.Failed
		}
		want(t, "job "+prompt, client.Wait(id).Status, status)
	}
	want(t, "a held call", client.Chat("later").Text(), "back")
}

func TestCallersMistakesDoNotTakeAProviderDown(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle(func(c *testbed.Call) { c.Status(http.StatusBadRequest, nil, badRequest) })
	for range 15 {
		want(t, "the provider's own error", string(r.Chat("wrong").Want(http.StatusBadRequest).Body), badRequest)
	}
	want(t, "calls to main", len(r.main.Seen()), 15)
	want(t, "calls to backup", len(r.backup.Seen()), 0)
	want(t, "down", isDown(r.Client), false)
}

// With a lease of an hour, only the hang-up itself can pass the right to probe on.
func TestProbeWhoseCallerHangsUpMakesWayForAnother(t *testing.T) {
	t.Parallel()
	r := start(t, "jobs: {lease: 1h}")
	client := r.Model("gpt")
	first := client.BeginChat("first")
	badKey(r.main.Next())
	first.Reply().Want(http.StatusUnauthorized)
	testbed.Eventually(t, "a held call to become the probe", func() bool {
		pending := client.BeginChat("probes")
		defer pending.HangUp()
		select {
		case <-r.main.Calls:
			return true
		case <-pending.Done:
			return false
		}
	})
	r.main.Handle(answerWith("back"))
	want(t, "answer", kept(client, "later")().Text, "back")
}

func TestSpentCreditMovesQueuedJobsOn(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.backup.Handle(answerWith("saved"))
		ends := []func() outcome{ask(r.Client, "running")}
		call := r.main.Next()
		for range 20 {
			ends = append(ends, ask(r.Client, "queued"))
		}
		r.awaitDepth(t, 20)
		noCredit := func(c *testbed.Call) {
			c.Status(http.StatusTooManyRequests, nil, `{"error":{"message":"No credit","code":"insufficient_quota"}}`)
		}
		r.main.Handle(noCredit)
		noCredit(call)
		for _, ended := range ends {
			want(t, "answer", ended().Text, "saved")
		}
		want(t, "calls to backup", len(r.backup.Seen()), len(ends))
		// A call to main is a probe, and probes are at least half a second apart.
		for calls := r.main.Seen()[1:]; len(calls) > 1; calls = calls[1:] {
			if gap := calls[1].At.Sub(calls[0].At); gap < 500*time.Millisecond {
				t.Errorf("main was called again after %s", gap)
			}
		}
	})
}
