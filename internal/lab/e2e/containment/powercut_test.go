package containment

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const (
	queueStream    = "SLUICE_QUEUE"
	outcomesStream = "SLUICE_OUTCOMES"
)

// cutRig is a Sluice whose provider answers with the prompt, and whose low priority is paused.
type cutRig struct {
	*testbed.Client
	t        *testing.T
	sluice   *testbed.Sluice
	provider *testbed.Provider
}

func newCutRig(t *testing.T) cutRig {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 8")+
		"jobs: {lease: 2s}\nplans: {free: {priority: low}, gold: {priority: high}}\n")
	r := cutRig{sluice.Client(), t, sluice, provider}
	r.Pause(api.Pause{Priority: "low"})
	return r
}

// syncPoint copies the messages of some streams. The cut that it returns puts the copies back, and so loses all that
// those streams have stored since. Their consumers keep their later positions.
func (r cutRig) syncPoint(streams ...string) (cut func()) {
	copies := r.t.TempDir()
	whileStopped := func(step func(messages, saved string)) {
		r.sluice.Stop()
		for _, stream := range streams {
			step(filepath.Join(r.sluice.DataDir, "nats", "jetstream", "$G", "streams", stream, "msgs"), filepath.Join(copies, stream))
		}
		r.sluice.Restart()
	}
	whileStopped(func(messages, saved string) {
		testbed.Check(r.t, "copy a stream", os.CopyFS(saved, os.DirFS(messages)))
	})
	return func() {
		whileStopped(func(messages, saved string) {
			testbed.Check(r.t, "remove a stream", os.RemoveAll(messages))
			testbed.Check(r.t, "put a stream back", os.Rename(saved, messages))
		})
	}
}

func (r cutRig) wantAnswer(job api.Job, text string) {
	r.t.Helper()
	r.Wait(job.ID)
	if got := r.Result(job.ID).Want(http.StatusOK).Text(); got != text {
		r.t.Errorf("%s was answered %.100q, not %.100q", job.ID, got, text)
	}
}

func (r cutRig) run(prompt string) api.Job {
	r.t.Helper()
	job := r.Submit(prompt)
	r.wantAnswer(job, prompt)
	return job
}

func (r cutRig) giveInput(job api.Job, text string) {
	r.t.Helper()
	r.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/text", text).Want(http.StatusOK)
}

func TestCancellingAJobWhoseMessageWasLostLeavesOtherTenantsAlone(t *testing.T) {
	r := newCutRig(t)
	cut := r.syncPoint(queueStream)
	queued := r.Priority("low").Submit("queued")
	ended := r.run("ended") // no repair gives this one a new sequence, and erasing withdraws it once more
	cut()
	other := r.Tenant("other").Priority("low")
	theirs := []api.Job{other.Submit("theirs"), other.Submit("theirs"), other.Submit("theirs")}
	r.Do(http.MethodDelete, "/v1/jobs/"+ended.ID, nil).Want(http.StatusOK)
	r.Post("/v1/jobs/"+queued.ID+"/cancel", nil).Want(http.StatusOK)
	r.Resume(api.Pause{Priority: "low"})
	for _, job := range theirs {
		r.wantAnswer(job, "theirs")
	}
}

func TestJobsWhoseQueueMessagesWereLostRunOnce(t *testing.T) {
	r := newCutRig(t)
	low := r.Priority("low")
	safe := low.Submit("safe")
	cut := r.syncPoint(queueStream)
	large := fmt.Sprintf("%*s", 600<<10, "large")
	small, offloaded, filled, unfilled := low.Submit("small"), low.Submit(large), submitWithInput(low), submitWithInput(low)
	r.giveInput(filled, "filled")
	cut()
	r.giveInput(unfilled, "filled late")
	r.Resume(api.Pause{Priority: "low"})
	r.wantAnswer(safe, "safe")
	r.wantAnswer(small, "small")
	r.wantAnswer(offloaded, large)
	r.wantAnswer(filled, "filled")
	r.wantAnswer(unfilled, "filled late")
	if calls := len(r.provider.Seen()); calls != 5 {
		t.Errorf("5 jobs made %d calls", calls)
	}
}

func TestJobsWhoseTimersWereLostEndOnTime(t *testing.T) {
	r := newCutRig(t)
	cut := r.syncPoint("SLUICE_TIMERS")
	low := r.Priority("low")
	expires, waits := submitWithInput(low.With(api.HeaderExpiresIn, "4")), low.With(api.HeaderMaxWait, "3").Submit("waits")
	cut()
	for id, code := range map[string]api.Code{expires.ID: api.JobExpired, waits.ID: api.MaxWaitPassed} {
		r.Wait(id)
		if failure := r.Job(id).Error; failure == nil || failure.Code != code.Name {
			t.Errorf("a job ended with %+v, not %s", failure, code.Name)
		}
	}
}

func TestLostOutcomesAreMadeAgainBookedOnceAndFed(t *testing.T) {
	r := newCutRig(t)
	safe := r.run("safe")
	cut := r.syncPoint(outcomesStream)
	lost, erased := r.run("lost"), r.run("erased")
	r.Do(http.MethodDelete, "/v1/jobs/"+erased.ID, nil).Want(http.StatusOK)
	feed := func(query string) api.Events {
		return testbed.Decode[api.Events](r.Get("/v1/events?timeout=0&"+query), http.StatusOK)
	}
	afterSafe, afterLost, atEnd := feed("limit=1").Next, feed("limit=2").Next, feed("").Next
	r.Usage(3)
	cut()

	early := feed("after=" + atEnd) // the stream may not have come back to this sequence yet
	r.wantAnswer(lost, "lost")
	if status := r.Wait(erased.ID).Status; status != api.Cancelled {
		t.Errorf("the job that has no prompt is %s", status)
	}
	want := jobIDs(lost, erased, r.run("new"), r.run("newer"))
	slices.Sort(want)
	for name, jobs := range map[string][]api.Job{
		"before the lost outcomes": feed("after=" + afterSafe).Data,
		"among them":               feed("after=" + afterLost).Data,
		"after them":               feed("after=" + atEnd).Data,
		"used right after the cut": append(early.Data, feed("after="+early.Next).Data...),
	} {
		if got := slices.Sorted(slices.Values(jobIDs(jobs...))); !slices.Equal(got, want) {
			t.Errorf("a cursor %s got %v, want %v and not %s", name, got, want, safe.ID)
		}
	}
	// The keeper's consumer stood past the stream's end, and must still book the new jobs.
	if rows := r.Usage(5); rows[0].Requests != 5 {
		t.Errorf("5 jobs were booked as %d", rows[0].Requests)
	}
}

func TestTheRecorderMissesNothingAfterItsStreamLosesWrites(t *testing.T) {
	r := newCutRig(t)
	cut := r.syncPoint("SLUICE_USAGE")
	for i := range 3 {
		r.Chat("before").Want(http.StatusOK)
		r.Usage(i + 1)
	}
	cut()
	r.Chat("after").Want(http.StatusOK)
	r.Usage(4)
}

func TestABatchCompletesWhateverItsLinesLost(t *testing.T) {
	for name, streams := range map[string][]string{
		"messages": {queueStream}, "jobs": {queueStream, "KV_SLUICE_JOBS", outcomesStream},
		"outcomes": {outcomesStream}, "results": {"KV_SLUICE_BATCHES"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newCutRig(t)
			everything := api.Pause{Tenant: "default"}
			r.Resume(api.Pause{Priority: "low"})
			r.Pause(everything)
			var batch api.Batch
			start := func() {
				batch = r.StartBatch("a", "b", "c")
				testbed.Eventually(t, "the lines to be queued", func() bool { return r.Depth() == 3 })
			}
			if name == "results" { // the batch itself must survive
				start()
			}
			cut := r.syncPoint(streams...)
			if name != "results" {
				start()
			}
			r.provider.Handle(func(call *testbed.Call) {
				if call.Prompt == "a" {
					call.Reply("a")
				} else {
					call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "1"}, "{}")
				}
			})
			r.Resume(everything)
			testbed.Eventually(t, "one result", func() bool { return r.Batch(batch.ID).Counts.Completed == 1 })
			r.Pause(everything)
			cut()
			r.provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
			r.Resume(everything)
			if batch = r.WaitForBatch(batch.ID); batch.Status != api.BatchCompleted || batch.Counts.Completed != 3 {
				t.Errorf("the batch is %s with %+v", batch.Status, batch.Counts)
			}
		})
	}
}

func TestAnEdgeThatOutlivesTheCutSeesLaterChanges(t *testing.T) {
	r := newCutRig(t)
	edge := r.sluice.Join("edge").Client()
	cut := r.syncPoint("KV_SLUICE_TENANTS")
	setPlan := func(plan, priority string) {
		r.Do(http.MethodPut, "/v1/tenants/acme", api.PlanChange{Plan: plan}).Want(http.StatusOK)
		testbed.Eventually(t, "the edge to see the plan "+plan, func() bool {
			job := edge.Tenant("acme").Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: edge.ChatBody("{{a}}"), Inputs: []string{"a"}})
			return job.Get("priority").Str == priority
		})
	}
	for range 10 {
		setPlan("free", "low")
	}
	cut()
	setPlan("gold", "high")
}
