package tier

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func answer(w http.ResponseWriter, request simulator.Request) {
	a := simulator.NewAnswer(w, request)
	a.Add(`"` + request.Prompt + `"`)
	a.End()
}

// byPrompt fails the lines that ask for it.
func byPrompt(w http.ResponseWriter, request simulator.Request) {
	switch request.Prompt {
	case "rejected":
		w.WriteHeader(http.StatusBadRequest)
		fmt.Fprint(w, `{"type": "error", "error": {"type": "invalid_request_error", "message": "no good, provider-key"}}`)
	case "failed":
		w.WriteHeader(http.StatusInternalServerError)
		fmt.Fprint(w, `{"type": "error", "error": {"type": "api_error", "message": "oops"}}`)
	case "missing":
	default:
		answer(w, request)
	}
}

func TestEachLineMeetsItsOwnFate(t *testing.T) {
	eachAPI(t, func(t *testing.T, name string) {
		r := start(t, setup{api: name, options: simulator.BatchOptions{Line: byPrompt}})
		r.finish()
		jobs := r.submitTogether("good", "rejected", "failed", "missing")
		rejected := r.ended(jobs["rejected"])
		if body := string(rejected.Response.Body); rejected.Status != api.Failed || rejected.Response.StatusCode != http.StatusBadRequest ||
			!strings.Contains(body, "no good") || strings.Contains(body, "provider-key") {
			t.Errorf("the rejected job is %+v with %s", rejected, body)
		}
		delete(jobs, "rejected")
		if byTier := r.wantAnswers(jobs); byTier["batch"] != 1 || r.live["failed"] != 1 || r.live["missing"] != 1 {
			t.Errorf("the tiers are %v, and the live calls %v", byTier, r.live)
		}
	})
}

func TestAtTheLastTargetAFailedLineIsTriedInAnotherBatch(t *testing.T) {
	r := start(t, setup{alone: true, options: simulator.BatchOptions{Line: byPrompt}})
	r.finish()
	jobs := r.submitTogether("good", "failed", "missing")
	for _, prompt := range []string{"failed", "missing"} {
		if job := r.ended(jobs[prompt]); job.Status != api.Failed || job.Attempts != 2 || job.Error.Code != "provider_error" {
			t.Errorf("the %s job is %+v", prompt, job)
		}
	}
	if stats := r.provider.Stats().Batch; stats.Made != 2 || stats.Lines != 1 {
		t.Errorf("the provider has %+v", stats)
	}
}

// A provider checks a whole file before it runs any of it, and may or may not say which line is at fault.
func TestALineThatSpoilsItsFileFailsAlone(t *testing.T) {
	t.Parallel()
	for _, named := range []bool{true, false} {
		t.Run(fmt.Sprint("named ", named), func(t *testing.T) {
			r := start(t, setup{alone: true})
			r.always(func(w http.ResponseWriter, request *http.Request, pass http.Handler) {
				body, _ := io.ReadAll(request.Body)
				request.Body = io.NopCloser(strings.NewReader(strings.ReplaceAll(string(body), `"spoils":1`, `"stream":true`)))
				pass.ServeHTTP(rewriting{w, map[bool]string{false: `"line"`}[named]}, request)
			})
			r.finish()
			r.Pause(api.Pause{})
			jobs := submit(r.Client, prompts("job", 6)...)
			bad := r.Submit("bad", `"spoils":1`)
			r.Resume(api.Pause{})
			r.wantAnswers(jobs)
			if job := r.ended(bad.ID); job.Status != api.Failed {
				t.Errorf("the bad job is %+v", job)
			}
			r.wantBill(6, 0)
		})
	}
}

// rewriting blanks out a field's name in a reply.
type rewriting struct {
	http.ResponseWriter
	name string
}

func (w rewriting) Write(body []byte) (int, error) {
	return w.ResponseWriter.Write([]byte(strings.ReplaceAll(string(body), w.name, strings.ToUpper(w.name))))
}

func TestABatchOverTheQueueLimitIsTriedAgainSmaller(t *testing.T) {
	eachAPI(t, func(t *testing.T, name string) {
		r := start(t, setup{api: name, options: simulator.BatchOptions{MaxEnqueuedTokens: 1000}})
		r.finish()
		r.Pause(api.Pause{})
		var ids []string
		for i := range 30 {
			ids = append(ids, r.Submit(fmt.Sprint(i, strings.Repeat(" word", 80))).ID)
		}
		r.Resume(api.Pause{})
		for _, id := range ids {
			if job := r.ended(id); job.Status != api.Succeeded || job.Attempts != 1 {
				t.Fatalf("got %+v", job)
			}
		}
		if stats := r.wantBill(30, 0).Batch; stats.Refused == 0 || stats.Made < 3 || stats.Made > 15 {
			t.Errorf("the provider has %+v", stats)
		}
	})
}

func TestScarceRoomGoesToPrioritiesByWeightAndTenantsEqually(t *testing.T) {
	var mu sync.Mutex
	var order []string
	r := start(t, setup{batch: "max_lines: 20", options: simulator.BatchOptions{Line: func(w http.ResponseWriter, request simulator.Request) {
		mu.Lock()
		defer mu.Unlock()
		order = append(order, request.Prompt)
		answer(w, request)
	}}})
	r.finish()
	r.Pause(api.Pause{})
	var ids []string
	for _, lane := range []struct{ tenant, priority string }{{"idler", "low"}, {"greedy", "normal"}, {"modest", "normal"}} {
		for i := range 30 {
			ids = append(ids, r.Tenant(lane.tenant).Priority(lane.priority).Submit(fmt.Sprintf("%s %02d", lane.tenant, i)).ID)
		}
	}
	r.Resume(api.Pause{})
	for _, id := range ids {
		r.Wait(id)
	}
	// Batches can end in any order, so the first is known by its first line.
	counts, first := map[string]int{}, slices.Index(order, "greedy 00")/20*20
	for _, prompt := range order[first : first+20] {
		tenant, place, _ := strings.Cut(prompt, " ")
		if place != fmt.Sprintf("%02d", counts[tenant]) {
			t.Errorf("%s is out of order", prompt)
		}
		counts[tenant]++
	}
	if counts["greedy"] != 8 || counts["modest"] != 8 || counts["idler"] != 4 {
		t.Errorf("the first batch has %v", counts)
	}
}

func TestEveryRouteGoesThroughEveryAPI(t *testing.T) {
	eachAPI(t, func(t *testing.T, name string) {
		r := start(t, setup{api: name, alone: true})
		r.finish()
		routes := []struct{ url, body, path string }{
			{"/v1/chat/completions", "{\"model\": \"x\",\r\n\"service_tier\": \"flex\", \"messages\": [{\"role\": \"user\", \"content\": \"hi\"}]}", "choices.0.message.content"},
			{"/v1/messages", `{"model": "x", "max_tokens": 9, "messages": [{"role": "user", "content": "hi"}]}`, "content.0.text"},
			{"/v1/responses", `{"model": "x", "input": "hi"}`, "output.0.content.0.text"},
			{"/v1/embeddings", `{"model": "x", "input": ["a", "b"]}`, "data.1.embedding"},
		}
		if name == "anthropic" {
			routes = routes[:3]
		}
		var ids []string
		for _, route := range routes {
			body := strings.NewReader(fmt.Sprintf(`{"url": %q, "body": %s}`, route.url, route.body))
			ids = append(ids, r.Post("/v1/jobs", body).Want(http.StatusAccepted).Get("id").Str)
		}
		streamed := r.Submit("streamed", `"stream": true`, `"stream_options": {"include_usage": true}`)
		for i, id := range ids {
			r.Wait(id)
			if result := r.Result(id); result.Get(routes[i].path).String() == "" {
				t.Errorf("%s got %s", routes[i].url, result.Body)
			}
		}
		events := string(r.Get("/v1/jobs/" + streamed.ID + "/stream").Want(http.StatusOK).Body)
		if !strings.Contains(events, "chat.completion.chunk") || !strings.Contains(events, `\"streamed\"`) || !strings.Contains(events, "[DONE]") {
			t.Errorf("the stream is %s", events)
		}
		r.wantBill(len(routes)+1, 0)
	})
}

func TestABatchOfSluicesOwnGoesOutWhole(t *testing.T) {
	r := start(t, setup{})
	batch := r.StartBatch(prompts("line", 3200)...)
	if remote := r.awaitRemote("open"); remote.Lines != 3200 {
		t.Fatalf("the remote batch is %+v", remote)
	}
	r.finish()
	if ended := r.WaitForBatch(batch.ID); ended.Counts.Completed != 3200 {
		t.Errorf("the batch ended as %+v", ended)
	}
	r.wantBill(3200, 0)
}

func TestLargeBodiesPassAndOneThatFitsNoBatchMovesOn(t *testing.T) {
	r := start(t, setup{batch: "max_bytes: 1500KiB"})
	r.finish()
	r.Pause(api.Pause{})
	var ids []string
	for _, size := range []int{700 << 10, 2 << 20, 700 << 10, 700 << 10} {
		ids = append(ids, r.Submit(strings.Repeat("x", size)).ID)
	}
	r.Resume(api.Pause{})
	var tiers []string
	for _, id := range ids {
		tiers = append(tiers, r.ended(id).Tier)
	}
	if stats := r.wantBill(3, 1); stats.Batch.Made != 2 || !slices.Equal(tiers, []string{"batch", "", "batch", "batch"}) {
		t.Errorf("%d batches were made, and the tiers are %q", stats.Batch.Made, tiers)
	}
}

func TestJobsStatusAndMetricsShowTheRemoteBatch(t *testing.T) {
	r := start(t, setup{target: "max_wait: 1h"})
	r.Pause(api.Pause{Provider: "main"})
	jobs := submit(r.Client, "one", "two")
	if job, queues := r.Job(jobs["one"]), r.Status().BatchQueues; job.Status != api.Queued || job.Tier != "batch" || len(queues) != 1 || queues[0].Waiting != 2 {
		t.Errorf("the job is %+v in %+v", job, queues)
	}
	r.percentDone.Store(50)
	r.Resume(api.Pause{})
	testbed.Eventually(t, "a line to be done", func() bool { return r.awaitRemote("open").Done == 1 })
	remote, job := r.awaitRemote("open"), r.Job(jobs["one"])
	if job.Status != api.Running || job.RemoteBatch != remote.ID || remote.Lines != 2 || remote.Provider != "main" || remote.Deadline.IsZero() {
		shown, _ := json.Marshal(job)
		t.Errorf("the job is %s in %+v", shown, remote)
	}
	if metrics := r.Metrics(); metrics.Sum("sluice_remote_lines_open") != 2 || metrics.Sum("sluice_remote_batches_total") != 1 {
		t.Errorf("the metrics have %v open lines", metrics.Sum("sluice_remote_lines_open"))
	}
	for _, args := range [][]string{{"status"}, {"jobs", "get", job.ID}} {
		if shown := r.command(append(args, "--url", r.sluice.URL)...); !strings.Contains(shown, remote.ID) {
			t.Errorf("sluice %s shows\n%s", args[0], shown)
		}
	}
}
