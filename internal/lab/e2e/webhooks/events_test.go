package webhooks

import (
	"encoding/json"
	"net/http"
	"reflect"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func decode[T any](t *testing.T, delivery testbed.Delivery) (event api.WebhookEvent, data T) {
	t.Helper()
	testbed.Check(t, "decode the event", json.Unmarshal(delivery.Body, &event))
	testbed.Check(t, "decode its data", json.Unmarshal(event.Data, &data))
	return event, data
}

func TestAJobsEventIsTheJobAsTheAPIShowsIt(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	client := testbed.Serve(t, echoing(t, receiver.Entry("app"))).Client().Tenant("acme")
	client.Chat("a held call has no event").Want(http.StatusOK)

	submission := api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("hello"), Metadata: json.RawMessage(`{"order":7}`)}
	id := client.SubmitJob(submission).ID
	event, got := decode[api.Job](t, receiver.Await(1)[0])
	want := client.Job(id)
	if event.Type != "job.ended" || !event.Timestamp.Equal(*want.EndedAt) || !reflect.DeepEqual(got, want) {
		t.Errorf("got %s at %v of\n%+v, want\n%+v", event.Type, event.Timestamp, got, want)
	}

	client.Pause(api.Pause{})
	client.Post("/v1/jobs/"+client.Submit("never").ID+"/cancel", nil).Want(http.StatusOK)
	if cancelled := receiver.Await(2)[1]; cancelled.Data("status").Str != "cancelled" || cancelled.Data("error.code").Str == "" {
		t.Errorf("a cancelled job: %s", cancelled.Body)
	}
	client.Resume(api.Pause{})

	for i, prompt := range []string{strings.Repeat("x", 700_000), strings.Repeat("語", 30_000)} {
		client.Submit(prompt)
		if large := receiver.Await(3 + i)[2+i]; len(large.Body) > 2000 || large.Data("status").Str != "succeeded" || large.Data("erased").Bool() {
			t.Errorf("a job with a large answer: %.2000s", large.Body)
		}
	}
}

func TestAnAnswerThatIsErasedMeanwhileIsNotSent(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	receiver.Stop()
	client := testbed.Serve(t, echoing(t, receiver.Entry("app"))).Client()
	id := client.Submit("private").ID
	// A try that is still under way has read the answer already.
	awaitStatus(t, client, "app", "the first failure", func(w api.WebhookStatus) bool { return w.Backlog == 1 && w.Error != "" })
	client.Do(http.MethodDelete, "/v1/jobs/"+id, nil).Want(http.StatusOK)
	receiver.Start()
	if event := receiver.Await(1)[0]; strings.Contains(string(event.Body), "private") || !event.Data("erased").Bool() {
		t.Errorf("got %s", event.Body)
	}
}

func TestABatchHasOneEventAndItsLinesNone(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	client := testbed.Serve(t, echoing(t, receiver.Entry("app"))).Client().Tenant("acme")
	good := client.StartBatch("one", "two", "three")
	event, got := decode[api.TenantBatch](t, receiver.Await(1)[0])
	want := api.TenantBatch{Batch: client.Batch(good.ID), Tenant: "acme"}
	if event.Type != "batch.ended" || got.Status != api.BatchCompleted || !reflect.DeepEqual(got, want) {
		t.Fatalf("got %s of\n%+v, want\n%+v", event.Type, got, want)
	}
	client.Get("/v1/files/" + *got.OutputFileID + "/content").Want(http.StatusOK)

	bad := client.StartBatchOf("not JSON\n")
	if failed := receiver.Await(2)[1]; failed.Data("status").Str != "failed" || failed.Data("errors.data.#").Int() != 1 {
		t.Errorf("a batch with a mistake: %s", failed.Body)
	}
	awaitEmpty(t, client, "app")
	wantSubjects(t, receiver.Accepted(), good.ID, bad.ID)
}

func TestFiltersNarrowWhatEachReceiverGets(t *testing.T) {
	t.Parallel()
	all, batches, acme := testbed.NewReceiver(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	client := testbed.Serve(t, echoing(t, all.Entry("all"), batches.Entry("batches", "events: [batch.ended]"), acme.Entry("acme", "tenants: [acme]"))).Client()
	ours, theirs := client.Tenant("acme"), client.Tenant("other")
	ourJob, theirJob := ours.Submit("hi").ID, theirs.Submit("hi").ID
	ourBatch, theirBatch := ours.StartBatch("hi").ID, theirs.StartBatch("hi").ID
	wantSubjects(t, all.Await(4), ourJob, theirJob, ourBatch, theirBatch)
	awaitEmpty(t, client, "batches")
	awaitEmpty(t, client, "acme")
	wantSubjects(t, batches.Await(2), ourBatch, theirBatch)
	wantSubjects(t, acme.Await(2), ourJob, ourBatch)
}

func TestAnOutageIsAnnouncedOnceAndSoIsItsEndAcrossARestart(t *testing.T) {
	t.Parallel()
	provider, operator, tenant := testbed.NewProvider(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	var repaired atomic.Bool
	provider.Handle(func(call *testbed.Call) {
		if repaired.Load() {
			call.Reply("hi")
		} else {
			call.Status(http.StatusUnauthorized, nil, `{"error":{"message":"Incorrect API key provided","code":"invalid_api_key"}}`)
		}
	})
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "rpm: 600000")+"retry: {max_attempts: 100, base: 10ms, cap: 50ms}\n"+
		webhooks(operator.Entry("operator", "events: [provider.down, provider.up]"), tenant.Entry("tenant", "tenants: [default]")))
	client := sluice.Client()
	id := client.Submit("hello").ID
	event, down := decode[api.ProviderOutage](t, operator.Await(1)[0])
	if event.Type != "provider.down" || down.Provider != "main" || down.Model != "" || down.Reason != "provider_auth" || time.Since(down.Since) > testbed.Patience {
		t.Fatalf("got %s of %+v", event.Type, down)
	}
	awaitEmpty(t, client, "operator")
	sluice.Stop()
	repaired.Store(true)
	sluice.Restart()

	event, up := decode[api.ProviderOutage](t, operator.Await(2)[1])
	if event.Type != "provider.up" || up != down || !event.Timestamp.After(down.Since) {
		t.Errorf("got %s of %+v", event.Type, up)
	}
	wantSubjects(t, tenant.Await(1), id)
	if tries := len(operator.Tries()); tries != 2 {
		t.Errorf("the operator got %d requests", tries)
	}
}
