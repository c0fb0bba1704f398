package jobs

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func bulk(client *testbed.Client, action, query string) int {
	return testbed.Decode[api.Matched](client.Post("/v1/jobs/"+action+"?"+query, nil), http.StatusOK).Matched
}

func TestCancelClosesTheCallAndFreesItsSlot(t *testing.T) {
	sluice, provider := start(t, "concurrency: 1", "")
	client := sluice.Client()
	job := client.Submit("first")
	call := provider.Next()
	client.Submit("second")
	equal(t, "status", client.Job(job.ID).Status, api.Running)
	equal(t, "status", cancel(client, job.ID).Status, api.Cancelled)
	testbed.Receive(t, "the end of the call", call.Done)
	equal(t, "the next prompt", provider.Next().Prompt, "second")
	equal(t, "status after a second cancel", cancel(client, job.ID).Status, api.Cancelled)
	refused(t, client.Result(job.ID), api.NoResult, "cancelled")
}

func TestCancelRacingA500StaysCancelled(t *testing.T) {
	// The first retry would be due within the hour, and so after the cancel in all but a few of a million runs.
	sluice, provider := start(t, "concurrency: 1", "retry: {base: 1h, cap: 1h}\n")
	client := sluice.Client()
	const rounds = 20
	for i := range rounds {
		job := client.Submit(fmt.Sprint(i))
		call := provider.Next()
		equal(t, "the prompt", call.Prompt, fmt.Sprint(i))
		cancelling := client.Begin(http.MethodPost, "/v1/jobs/"+job.ID+"/cancel", nil)
		call.Status(http.StatusInternalServerError, nil, `{}`)
		equal(t, "status", cancelling.Reply().Get("status").Str, "cancelled")

		// A success in between keeps the provider from counting as down.
		next := client.Submit("well")
		provider.Next().Reply("ok")
		client.Wait(next.ID)
		equal(t, "status afterwards", client.Job(job.ID).Status, api.Cancelled)
	}
	equal(t, "events", len(feed(client, "").Data), 2*rounds)
	equal(t, "calls", len(provider.Seen()), 2*rounds)
	testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_QUEUE")
}

func TestCancelWakesBothTopicsEvenAtTheWaitersCap(t *testing.T) {
	sluice, provider := startEcho(t, "jobs: {max_waiters: 3}\n")
	client := sluice.Client()
	doomed, fed := withInputs(client, "{{a}}", "a"), withInputs(client, "{{a}}", "a")
	wait := func(job api.Job, topic string) *testbed.Pending {
		return client.Begin(http.MethodGet, "/v1/jobs/"+job.ID+"/wait?timeout=300&topic="+topic, nil)
	}
	core, ai, other := wait(doomed, api.CoreReady), wait(doomed, api.AIReady), wait(fed, api.AIReady)
	awaitWaiters(t, client, 3)
	refused(t, wait(fed, api.AIReady).Reply(), api.TooManyWaiters, "max_waiters")
	put(client, fed.ID, "a", "text").Want(http.StatusOK)
	equal(t, "status", other.Reply().Want(http.StatusOK).Get("status").Str, "succeeded")

	awaitWaiters(t, client, 2)
	third := wait(doomed, api.AIReady)
	awaitWaiters(t, client, 3)
	refused(t, wait(doomed, api.AIReady).Reply(), api.TooManyWaiters, "max_waiters")
	cancel(client, doomed.ID)
	for _, waiter := range []*testbed.Pending{core, ai, third} {
		equal(t, "status", waiter.Reply().Want(http.StatusOK).Get("status").Str, "cancelled")
	}
	refused(t, put(client, doomed.ID, "a", "late"), api.WrongState, "cancelled")
	equal(t, "calls", len(provider.Seen()), 1)
}

func TestCancelledBacklogCostsNothing(t *testing.T) {
	// There is one permit an hour, so the new job runs only if no cancelled one took it.
	sluice, provider := start(t, "rpm: 0.0167", "")
	provider.Handle(echo)
	const backlog = 20_000
	client := sluice.Client()
	client.Pause(api.Pause{})
	spread(t, backlog, 64, func(int) { client.Submit("stale") })
	equal(t, "cancelled", bulk(client, "cancel", "status=queued"), backlog)
	client.Resume(api.Pause{})
	equal(t, "the new job", client.Job(finished(client, "fresh").ID).Status, api.Succeeded)
	equal(t, "calls", len(provider.Seen()), 1)
}

func TestRetryRunsAFailedJobAgainOnce(t *testing.T) {
	sluice, provider := start(t, roomy, "")
	client := sluice.Client()
	job := client.Tenant("acme").Priority("high").SubmitJob(api.Submission{
		URL: testbed.ChatPath, Body: client.ChatBody("fail {{a}}"), Inputs: []string{"a"}, Metadata: []byte(`{"n":1}`),
	})
	retry := func(id string) testbed.Reply { return client.Post("/v1/jobs/"+id+"/retry", nil) }
	refused(t, retry(job.ID), api.WrongState, "waiting")
	put(client, job.ID, "a", "{{a}}").Want(http.StatusOK)
	echo(provider.Next())
	equal(t, "status", client.Wait(job.ID).Status, api.Failed)
	client.Result(job.ID).Want(http.StatusBadRequest)

	again := testbed.Decode[api.Job](retry(job.ID), http.StatusAccepted)
	equal(t, "the new job", fmt.Sprintln(again.RetryOf, again.Tenant, again.Priority, string(again.Metadata)), job.ID+" acme high {\"n\":1}\n")
	call := provider.Next()
	equal(t, "the prompt", call.Prompt, "fail {{a}}")
	call.Reply("ok")
	equal(t, "status", client.Wait(again.ID).Status, api.Succeeded)
	equal(t, "a repeated retry", retry(job.ID).Get("id").Str, again.ID)
	equal(t, "the old job", client.Job(job.ID).Status, api.Failed)
	refused(t, retry(again.ID), api.WrongState, "succeeded")
}

func TestBulkChangesKeepToTheirFilterAndTenant(t *testing.T) {
	sluice, provider := startEcho(t, keys)
	acme, rival := sluice.Client().Key("acme-key"), sluice.Client().Key("rival-key")
	notes := acme.With(api.HeaderFeature, "notes")
	for _, client := range []*testbed.Client{notes, notes, acme, rival.With(api.HeaderFeature, "notes")} {
		finished(client, "fail")
		finished(client, "fine")
		withInputs(client, "{{a}}", "a")
	}
	refused(t, acme.Post("/v1/jobs/cancel?featur=notes", nil), api.InvalidRequest, "featur")
	refused(t, acme.Post("/v1/jobs/cancel?feature=", nil), api.InvalidRequest, "feature cannot be empty")
	refused(t, acme.Post("/v1/jobs/cancel", `{"feature":"notes"}`), api.InvalidRequest, "query")
	refused(t, acme.Post("/v1/jobs/cancel?dry_run=yes", nil), api.InvalidRequest, "dry_run")
	refused(t, acme.Post("/v1/jobs/cancel?tenant=rival", nil), api.ForbiddenTenant, "rival")
	equal(t, "would be cancelled", bulk(acme, "cancel", "dry_run=true"), 3)
	equal(t, "would be retried", bulk(acme, "retry", "dry_run=true"), 3)
	equal(t, "jobs after the dry runs", len(listed(t, acme, "")), 9)

	equal(t, "cancelled", bulk(acme, "cancel", "feature=notes"), 2)
	equal(t, "still waiting", len(listed(t, acme.Key("admin-key"), "status=waiting")), 2)
	provider.Handle(func(call *testbed.Call) { call.Reply("better") })
	equal(t, "retried", bulk(acme, "retry", "feature=notes"), 2)
	bulk(acme, "retry", "feature=notes")
	testbed.Eventually(t, "the retries", func() bool { return len(listed(t, acme, "status=succeeded")) == 5 })
	equal(t, "jobs after a repeated retry", len(listed(t, acme, "")), 11)

	erased := finished(rival, "fail")
	rival.Do(http.MethodDelete, "/v1/jobs/"+erased.ID, nil).Want(http.StatusOK)
	equal(t, "would be retried, beside one that is erased", bulk(rival, "retry", "dry_run=true"), 1)
}
