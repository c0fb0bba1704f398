package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// shortLease also has the keeper make ended jobs smaller sooner.
const shortLease = "jobs: {lease: 2s}\n"

// keysLike counts the keys of the jobs bucket that match a filter.
func keysLike(t *testing.T, js jetstream.JetStream, filter string) int {
	stream, err := js.Stream(t.Context(), "KV_SLUICE_JOBS")
	testbed.Check(t, "open the jobs bucket", err)
	info, err := stream.Info(t.Context(), jetstream.WithSubjectFilter("$KV.SLUICE_JOBS."+filter))
	testbed.Check(t, "list keys", err)
	return len(info.State.Subjects)
}

func wantSameEvents(t *testing.T, client *testbed.Client, id string, events []testbed.Event, step int) {
	t.Helper()
	equal(t, "a late reader has the same events", slices.Equal(read(client, id, "").Rest(), events), true)
	for i := 0; i < len(events)-1; i += step {
		equal(t, "the same events after "+events[i].ID, slices.Equal(read(client, id, events[i].ID).Rest(), events[i+1:]), true)
	}
	read(client, id, events[len(events)-1].ID).Head().Want(http.StatusNoContent)
}

func TestAPackedStreamHasTheSameEventsUntilItIsErased(t *testing.T) {
	sluice, provider := start(t, roomy, shortLease)
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	long := client.Submit("long", `"stream":true`)
	longCall, longReader := provider.Next(), read(client, long.ID, "")
	cancelled := client.Submit("cancelled", `"stream":true`)
	cancelledCall, cancelledReader := provider.Next(), read(client, cancelled.ID, "")
	for i := range 20 { // the two streams' frames alternate
		longCall.Token(fmt.Sprint("twö\n\n", i))
		cancelledCall.Token(fmt.Sprint(i))
	}
	cancelledEvents := []testbed.Event{cancelledReader.Next()}
	longCall.Reply(strings.Repeat("an event that spans frames and packs ", 20_000), "end")
	longEvents := longReader.Rest()
	cancel(client, cancelled.ID)
	cancelledEvents = append(cancelledEvents, cancelledReader.Rest()...)

	testbed.AwaitEmpty(t, js, "SLUICE_CHUNKS")
	wantSameEvents(t, client, long.ID, longEvents, 3)
	equal(t, "the whole answer", client.Result(long.ID).Text(), testbed.Text(longEvents))
	// A frame that was on its way at the cancel may have been stored after the first reader left.
	late := read(client, cancelled.ID, "").Rest()
	equal(t, "the cancelled stream begins the same", slices.Equal(late[:len(cancelledEvents)-1], cancelledEvents[:len(cancelledEvents)-1]), true)
	equal(t, "its error", late[len(late)-1].Get("error.code").Str, api.JobCancelled.Name)
	wantSameEvents(t, client, cancelled.ID, late, 1)
	for _, id := range []string{"9999-0", cancelledEvents[0].ID} {
		refused(t, read(client, long.ID, id).Head(), api.InvalidCursor, "Last-Event-ID")
	}

	for _, job := range []api.Job{long, cancelled} {
		client.Do(http.MethodDelete, "/v1/jobs/"+job.ID, nil).Want(http.StatusOK)
	}
	equal(t, "answers and packs that are left", keysLike(t, js, "answer.>"), 0)
}

func TestAReaderInMidStreamGoesOnFromThePacks(t *testing.T) {
	sluice, provider := start(t, roomy, "jobs: {lease: 4s}\n")
	client := sluice.Client()
	job := client.Submit("hi", `"stream":true`)
	stalled, call := read(client, job.ID, ""), provider.Next()
	call.Token("first")
	events := []testbed.Event{stalled.Next()}
	for i := range 200 { // more than the sockets hold
		call.Token(strings.Repeat(fmt.Sprintf("%05d", i), 10_000))
	}
	call.Reply()
	steady := read(client, job.ID, "").Rest()
	testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_CHUNKS")
	equal(t, "the stalled reader has the same events", slices.Equal(append(events, stalled.Rest()...), steady), true)
}

func TestPackingOutlivesItsKeeperAndRetentionRemovesThePacks(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	config := testbed.OneProvider(provider.URL, roomy)
	sluice := testbed.Serve(t, config+shortLease, testbed.Roles("edge"))
	client, worker, js := sluice.Client(), sluice.Join("worker"), testbed.JetStream(t, sluice.NATSURL)
	job := client.Submit("hi", `"stream":true`)
	reader := read(client, job.ID, "")
	provider.Next().Token("first try")
	lost := reader.Next()
	provider.Handle(func(call *testbed.Call) { call.Reply("second ", "try") })
	worker.Restart()
	client.Wait(job.ID)
	events, afterLost := read(client, job.ID, "").Rest(), read(client, job.ID, lost.ID).Rest()

	testbed.Eventually(t, "the first pack", func() bool { return keysLike(t, js, "answer.>") > 1 })
	worker.Restart()
	testbed.AwaitEmpty(t, js, "SLUICE_CHUNKS")
	wantSameEvents(t, client, job.ID, events, 1)
	equal(t, "the rest of the lost call", slices.Equal(read(client, job.ID, lost.ID).Rest(), afterLost), true)
	equal(t, "outcomes", len(feed(client, "").Data), 1)

	worker.Reconfigure(config + "jobs: {lease: 2s, retention: 1ms}\n")
	worker.Restart()
	testbed.AwaitEmpty(t, js, "KV_SLUICE_JOBS")
}

func TestAnEndedJobLosesItsStateAndLooksTheSame(t *testing.T) {
	sluice, provider := startEcho(t, shortLease)
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	filled := withInputs(client, "{{a}}", "a")
	put(client, filled.ID, "a", "text").Want(http.StatusOK)
	client.Wait(filled.ID)
	jobs := []api.Job{filled, finished(client, "plain"), finished(client, "fail")}
	look := func() (replies []string) {
		for _, job := range jobs {
			for _, route := range []string{"", "/result", "/wait?topic=" + api.CoreReady, "/wait"} {
				replies = append(replies, string(client.Get("/v1/jobs/"+job.ID+route).Body))
			}
		}
		return replies
	}
	before := look()
	provider.Handle(nil)
	running := client.Submit("running")
	call := provider.Next()

	testbed.Eventually(t, "only the states of the running job and the one with inputs", func() bool { return keysLike(t, js, "state.*") == 2 })
	equal(t, "the same replies", slices.Equal(look(), before), true)
	equal(t, "the running job", client.Job(running.ID).Status, api.Running)
	call.Reply("done")
	testbed.Eventually(t, "its state to go", func() bool { return keysLike(t, js, "state.*") == 1 })
	equal(t, "calls", len(provider.Seen()), 4)
	equal(t, "booked requests", client.Usage(4)[0].Requests, 4)
}
