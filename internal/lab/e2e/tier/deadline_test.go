package tier

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestAtMaxWaitFinishedLinesCountAndTheRestRunLive(t *testing.T) {
	eachAPI(t, func(t *testing.T, name string) {
		r := start(t, setup{api: name, target: "max_wait: 5s", options: simulator.BatchOptions{CancelTime: 200 * time.Millisecond}})
		r.percentDone.Store(50)
		began := time.Now()
		jobs := r.submitTogether(prompts("job", 20)...)
		if byTier := r.wantAnswers(jobs); byTier["batch"] != 10 || byTier[""] != 10 || time.Since(began) < 5*time.Second {
			t.Errorf("after %v the jobs' tiers are %v", time.Since(began), byTier)
		}
		r.wantBill(10, 10)
	})
}

func TestLinesThatComeAfterCancelWaitAreBookedAsExtraCost(t *testing.T) {
	r := start(t, setup{target: "max_wait: 4s", batch: "cancel_wait: 300ms"})
	r.percentDone.Store(50)
	var withheld atomic.Bool
	withheld.Store(true)
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if withheld.Load() && strings.HasSuffix(request.URL.Path, "/content") {
			w.WriteHeader(http.StatusServiceUnavailable)
		} else {
			pass.ServeHTTP(w, request)
		}
	})
	if byTier := r.wantAnswers(r.submitTogether(prompts("job", 6)...)); byTier[""] != 6 {
		t.Errorf("the jobs' tiers are %v", byTier)
	}
	r.awaitRemote("late")
	r.sluice.Restart()
	withheld.Store(false)
	r.wantBill(3, 6)
	if requests := r.Usage(6)[0].Requests; requests != 6 {
		t.Errorf("the ledger has %d requests", requests)
	}
}

func TestWithNoNextTargetABatchOutlastsMaxWait(t *testing.T) {
	r := start(t, setup{alone: true, target: "max_wait: 2s"})
	job := r.Submit("patient")
	remote := r.awaitRemote("open")
	testbed.Eventually(t, "max_wait to be long past", func() bool { return r.Status().At.After(job.CreatedAt.Add(2500 * time.Millisecond)) })
	r.finish()
	if ended := r.ended(job.ID); ended.Status != api.Succeeded || ended.RemoteBatch != remote.ID || !remote.Deadline.IsZero() {
		t.Errorf("the job ended as %+v in %+v", ended, remote)
	}
}

func TestJobsThatCannotBeSentMoveOnAtMaxWait(t *testing.T) {
	r := start(t, setup{target: "max_wait: 4s"})
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/completions") {
			pass.ServeHTTP(w, request)
		} else {
			w.WriteHeader(http.StatusTooManyRequests)
		}
	})
	began := time.Now()
	jobs := submit(r.Client, prompts("job", 3)...)
	testbed.Eventually(t, "status to give the reason", func() bool {
		queues := r.Status().BatchQueues
		return len(queues) == 1 && queues[0].Waiting == 3 && strings.Contains(queues[0].Setback, "status 429")
	})
	if r.wantAnswers(jobs); time.Since(began) < 4*time.Second {
		t.Errorf("the jobs moved on after %v", time.Since(began))
	}
	r.wantBill(0, 3)
}

func TestASlowUploadKeepsNoOtherQueuesJobPastMaxWait(t *testing.T) {
	r := start(t, setup{target: "max_wait: 2s", poll: "1h"}) // an upload may take four polls
	uploading, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	r.once(http.MethodPost, "/files", func(http.ResponseWriter, *http.Request, http.Handler) {
		close(uploading)
		<-release
	})
	r.Submit("in the upload")
	testbed.Receive(t, "the upload", uploading)

	other := strings.NewReader(`{"url": "/v1/embeddings", "body": {"model": "x", "input": "behind it"}}`)
	job := r.ended(r.Post("/v1/jobs", other).Want(http.StatusAccepted).Get("id").Str)
	if job.Status != api.Succeeded || job.Tier == "batch" {
		t.Errorf("the job ended as %s on the tier %q, with %+v", job.Status, job.Tier, job.Error)
	}
}

func TestAProviderWithNoBatchAPISendsJobsOnAtOnce(t *testing.T) {
	r := start(t, setup{target: "max_wait: 6h"})
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if strings.HasSuffix(request.URL.Path, "/completions") {
			pass.ServeHTTP(w, request)
		} else {
			http.NotFound(w, request)
		}
	})
	r.wantAnswers(submit(r.Client, "first", "second"))
	r.wantBill(0, 2)
}

func TestACancelledJobStaysCancelledAndItsLineIsBooked(t *testing.T) {
	r := start(t, setup{})
	jobs := r.submitTogether("stays", "cancelled", "erased")
	r.awaitRemote("open")
	r.Post("/v1/jobs/"+jobs["cancelled"]+"/cancel", nil).Want(http.StatusOK)
	r.Do(http.MethodDelete, "/v1/jobs/"+jobs["erased"], nil).Want(http.StatusOK)
	r.finish()
	r.wantAnswers(map[string]string{"stays": jobs["stays"]})
	r.wantBill(3, 0)
	for _, prompt := range []string{"cancelled", "erased"} {
		if job := r.Job(jobs[prompt]); job.Status != api.Cancelled || job.Response != nil {
			t.Errorf("the job that was %s is %+v", prompt, job)
		}
	}
}

func TestARemoteBatchIsCancelledWithItsLastJob(t *testing.T) {
	r := start(t, setup{})
	r.percentDone.Store(50)
	r.Pause(api.Pause{})
	batch := r.StartBatch(prompts("line", 4)...)
	testbed.Eventually(t, "the lines to be jobs", func() bool { return r.Get("/v1/jobs").Get("data.#").Int() == 4 })
	r.Resume(api.Pause{})
	r.awaitRemote("open")
	r.Post("/v1/batches/"+batch.ID+"/cancel", nil).Want(http.StatusOK)
	r.wantBill(2, 0)
}

func TestWhoeverCannotWaitSkipsTheBatchTier(t *testing.T) {
	r := start(t, setup{target: "max_wait: 1h"})
	r.Chat("held").Want(http.StatusOK)
	r.With(api.HeaderFallback, "none").Chat("held with no fallback").Want(http.StatusOK)
	r.With(api.HeaderIdempotencyKey, "k").Chat("awaited").Want(http.StatusOK)
	r.wantAnswers(submit(r.With(api.HeaderMaxWait, "600"), "in a hurry"))
	r.wantAnswers(submit(r.With(api.HeaderExpiresIn, "600"), "short-lived"))
	r.WaitForBatch(r.With(api.HeaderExpiresIn, "600").StartBatch("short-lived line").ID)
	r.finish()
	r.wantAnswers(submit(r.With(api.HeaderMaxWait, "3600"), "patient"))
	r.wantBill(1, 6)
}

func TestAHeldCallToOnlyTheBatchTierIsToldTheCure(t *testing.T) {
	r := start(t, setup{alone: true})
	if reply := r.Chat("held").Want(http.StatusBadRequest); !strings.Contains(reply.Get("error.message").Str, "POST /v1/jobs") {
		t.Errorf("got %s", reply.Body)
	}
}

func TestALineThatFailsAfterMaxWaitIsStillTriedAgain(t *testing.T) {
	var tried atomic.Bool
	r := start(t, setup{alone: true, target: "max_wait: 2s", options: simulator.BatchOptions{Line: func(w http.ResponseWriter, request simulator.Request) {
		if !tried.Swap(true) {
			request.Prompt = "failed"
		}
		byPrompt(w, request)
	}}})
	job := r.Submit("patient")
	r.awaitRemote("open")
	testbed.Eventually(t, "max_wait to be past", func() bool { return r.Status().At.After(job.CreatedAt.Add(2100 * time.Millisecond)) })
	r.finish()
	r.wantAnswers(map[string]string{"patient": job.ID})
}

// At Azure, a batch deployment and a live one have different names.
func TestAJobThatContinuesAResponseMovesOnAtMaxWait(t *testing.T) {
	r := start(t, setup{api: "azure", target: "max_wait: 2s", liveModel: "live"})
	respond := func(fields string) api.Job {
		body := `{"url": "/v1/responses", "body": {"model": "x", "input": "hi"` + fields + `}}`
		return r.ended(r.Post("/v1/jobs", strings.NewReader(body)).Want(http.StatusAccepted).Get("id").Str)
	}
	r.finish()
	first := respond("")
	r.percentDone.Store(0)
	second := respond(`, "previous_response_id": "` + r.Result(first.ID).Get("id").Str + `"`)
	if first.Tier != "batch" || second.Status != api.Succeeded || second.Model != "live" {
		t.Errorf("the jobs are %+v and %+v", first, second)
	}
}
