package tier

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

// killAfter lets the provider act, and kills Sluice before the reply.
func (r *rig) killAfter(_ http.ResponseWriter, request *http.Request, pass http.Handler) {
	pass.ServeHTTP(httptest.NewRecorder(), request)
	r.sluice.Kill()
}

func TestAThousandJobsArePaidOnceAtHalfPriceWhileSluiceIsKilled(t *testing.T) {
	someAPIs(t, []string{"openai", "anthropic"}, func(t *testing.T, name string) {
		r := start(t, setup{api: name, batch: "max_lines: 400", target: "max_wait: 1h"})
		r.Pause(api.Pause{})
		jobs := submit(r.Client, prompts("job", 1000)...)
		restartAfter := func(what string, done <-chan struct{}) {
			testbed.Receive(t, what, done)
			r.sluice.Restart()
		}

		made := r.once(http.MethodPost, "/batches", r.killAfter)
		_, _ = r.Try(t.Context(), http.MethodPost, "/v1/resume", api.Pause{}) // Sluice may be killed before it replies
		restartAfter("a batch to be made", made)
		testbed.Eventually(t, "three batches", func() bool { return r.provider.Stats().Batch.Made >= 3 })

		if held := r.Chat("held").Want(http.StatusOK); !strings.Contains(held.Text(), `"held"`) {
			t.Errorf("the held call got %s", held.Body)
		}
		r.Usage(1) // a held call whose edge dies first is booked by estimate

		// Sluice dies with some of a batch's results given out.
		results := map[bool]string{false: "/content", true: "/results"}[name == "anthropic"]
		read := r.once(http.MethodGet, results, func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
			whole := httptest.NewRecorder()
			pass.ServeHTTP(whole, request)
			_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()/2])
			_ = http.NewResponseController(w).Flush()
			if name != "anthropic" { // whose first download may be only for proof
				testbed.Eventually(t, "a job to end", func() bool { return r.Get("/v1/jobs?status=succeeded").Get("data.#").Int() > 0 })
			}
			r.sluice.Kill()
		})
		r.finish()
		restartAfter("results to be read", read)

		if byTier := r.wantAnswers(jobs); byTier["batch"] != 1000 {
			t.Errorf("the jobs' tiers are %v", byTier)
		}
		stats := r.wantBill(1000, 1)
		if requests := r.Usage(1001)[0].Requests; stats.Batch.Made != 3 || requests != 1001 {
			t.Errorf("%d batches were made, and the ledger has %d requests", stats.Batch.Made, requests)
		}
		half := price(stats.Batch.InputTokens, stats.Batch.OutputTokens) / 2
		row := r.Get("/v1/usage?group_by=tier").Get(`data.#(tier=="batch")`)
		if row.Get("requests").Int() != 1000 || math.Abs(row.Get("saved_usd").Float()-half) > 1e-7 {
			t.Errorf("the batch tier has saved $%g, and its usage is %s", half, row)
		}
	})
}

func TestALostReplyCostsNothing(t *testing.T) {
	t.Parallel()
	cutOff := func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, r)
		_, _ = w.Write(whole.Body.Bytes()[:whole.Body.Len()-100])
	}
	failAfter := func(w http.ResponseWriter, r *http.Request, pass http.Handler) {
		pass.ServeHTTP(httptest.NewRecorder(), r)
		w.WriteHeader(http.StatusBadGateway)
	}
	failBefore := func(w http.ResponseWriter, _ *http.Request, _ http.Handler) {
		w.WriteHeader(http.StatusInternalServerError)
	}
	for name, test := range map[string]struct {
		api, method, end string
		fault            interceptor
	}{
		"upload":                 {"openai", http.MethodPost, "/files", loseReply},
		"create":                 {"openai", http.MethodPost, "/batches", loseReply},
		"create with a 502":      {"azure", http.MethodPost, "/batches", failAfter},
		"create at Anthropic":    {"anthropic", http.MethodPost, "/batches", loseReply},
		"create that never came": {"openai", http.MethodPost, "/batches", failBefore},
		"download":               {"openai", http.MethodGet, "/content", cutOff},
		"delete":                 {"openai", http.MethodDelete, "", failBefore},
	} {
		t.Run(name, func(t *testing.T) {
			r := start(t, setup{api: test.api})
			struck := r.once(test.method, test.end, test.fault)
			r.finish()
			r.wantAnswers(r.submitTogether(prompts("job", 5)...))
			testbed.Receive(t, "the fault", struck)
			if stats := r.wantBill(5, 0); stats.Batch.Made != 1 {
				t.Errorf("%d batches were made", stats.Batch.Made)
			}
		})
	}
}

func TestAnAnswerOfNoUseIsOneFailureHoweverOftenItIsRead(t *testing.T) {
	var tried atomic.Bool
	r := start(t, setup{api: "anthropic", alone: true, options: simulator.BatchOptions{Line: func(w http.ResponseWriter, request simulator.Request) {
		if tried.Swap(true) {
			answer(w, request)
		} else {
			fmt.Fprint(w, `"no message"`)
		}
	}}})
	jobs := r.submitTogether("unlucky")
	read := r.once(http.MethodGet, "/results", func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		whole := httptest.NewRecorder()
		pass.ServeHTTP(whole, request)
		_, _ = w.Write(whole.Body.Bytes())
		_ = http.NewResponseController(w).Flush()
		testbed.Eventually(t, "the failure to be counted", func() bool { return r.Metrics().Sum("sluice_retries_total") > 0 })
		r.sluice.Kill()
	})
	r.finish()
	testbed.Receive(t, "the results to be read", read)
	r.sluice.Restart()
	r.wantAnswers(jobs)
}

func TestAStrangersBatchOfTheSameSizeIsNeitherCancelledNorDeleted(t *testing.T) {
	r := start(t, setup{api: "anthropic", target: "max_wait: 2s"})
	var stranger string
	made := r.once(http.MethodPost, "/batches", func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		pass.ServeHTTP(httptest.NewRecorder(), request)
		request.Body = io.NopCloser(strings.NewReader(`{"requests": [{"custom_id": "theirs", "params": {"model": "m", "max_tokens": 5, "messages": []}}]}`))
		reply := httptest.NewRecorder()
		pass.ServeHTTP(reply, request)
		stranger = testbed.Reply{Body: reply.Body.Bytes()}.Get("id").Str
		w.WriteHeader(http.StatusBadGateway)
	})
	jobs := r.submitTogether("mine")
	testbed.Receive(t, "the batches", made)
	looks := make(chan struct{}, 1000)
	r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
		if strings.Contains(request.URL.Path, stranger) && request.Method != http.MethodGet || strings.HasSuffix(request.URL.Path, "/cancel") {
			t.Errorf("Sluice sent %s %s", request.Method, request.URL.Path)
		}
		pass.ServeHTTP(w, request)
		select {
		case looks <- struct{}{}:
		default:
		}
	})
	remote := r.awaitRemote("seeking")
	testbed.Eventually(t, "the deadline", func() bool { return r.Status().At.After(remote.Deadline) })
	for range len(looks) + 4 {
		testbed.Receive(t, "a look after the deadline", looks)
	}
	r.finish()
	if byTier := r.wantAnswers(jobs); byTier["batch"] != 1 {
		t.Errorf("the job's tier is %v", byTier)
	}
	testbed.Eventually(t, "its own batch to be deleted", func() bool { return r.provider.Stats().Batch.Stored == 1 })
}

func TestARestoreDoesNotSendAnOpenBatchAgain(t *testing.T) {
	r := start(t, setup{})
	jobs := r.submitTogether(prompts("job", 5)...)
	waiting := r.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: r.ChatBody("{{text}}"), Inputs: []string{"text"}})
	r.Do(http.MethodPut, "/v1/jobs/"+waiting.ID+"/inputs/text", bytes.NewBufferString("filled")).Want(http.StatusOK)
	jobs["filled"] = waiting.ID
	for _, id := range jobs {
		testbed.Eventually(t, "the job to be in a batch", func() bool { return r.Job(id).RemoteBatch != "" })
	}
	made, backup := r.provider.Stats().Batch.Made, filepath.Join(t.TempDir(), "backup.zip")
	r.command("backup", "--config", r.sluice.ConfigPath, backup)
	r.sluice.Kill()
	testbed.Check(t, "empty the folder", os.RemoveAll(r.sluice.DataDir))
	r.command("restore", "--config", r.sluice.ConfigPath, backup)
	r.sluice.Restart()
	maps.Copy(jobs, submit(r.Client, "later"))
	testbed.Eventually(t, "a later job to be in a batch", func() bool { return r.Job(jobs["later"]).RemoteBatch != "" })
	r.finish()
	r.wantAnswers(jobs)
	if stats := r.wantBill(7, 0); stats.Batch.Made != made+1 {
		t.Errorf("%d batches were made before the backup, and %d in all", made, stats.Batch.Made)
	}
}

func (r *rig) command(args ...string) string {
	command := exec.Command(testbed.Binary(r.t), args...)
	command.Env = testbed.Environ()
	output, err := command.CombinedOutput()
	testbed.Check(r.t, fmt.Sprintf("%v: %s", args, output), err)
	return string(output)
}
