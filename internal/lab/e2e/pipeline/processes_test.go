package pipeline

import (
	"net/http"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestRolesRunAsSeparateProcessesWithTheirOwnSecrets(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{Key: "provider-key"})
	recorder := testbed.Serve(t, `
providers: {main: {base_url: "`+provider.URL+`", api_key: "${PROVIDER_KEY}"}}
admin_key: "${ADMIN_KEY}"`, testbed.Roles("recorder"))
	edge := recorder.Join("edge", testbed.Env("ADMIN_KEY=admin-key"))
	client := edge.Client().Key("admin-key")
	early, held := client.Submit("before any worker"), client.BeginChat("held")
	wait := "/v1/jobs/" + early.ID + "/wait?timeout=0.05&topic="
	client.Get(wait + api.CoreReady).Want(http.StatusOK)
	client.Get(wait + api.AIReady).Want(http.StatusNoContent)
	client.Result(early.ID).Want(http.StatusAccepted)

	worker := recorder.Join("worker", testbed.Env("PROVIDER_KEY=provider-key"))
	wantSuccess(t, client, early.ID)
	wantText(t, held.Reply().Text(), `"held"`)
	wantText(t, testbed.Text(client.StreamChat("streamed").Rest()), `"streamed"`)
	want(t, "models", client.Get("/v1/models").Get("data.#.id").Raw, `["simulated"]`)
	wantRefusal(t, "/v1/usage", client.Get("/v1/usage"), 503, "ledger_unavailable")
	wantText(t, string(worker.Client().Chat("hi").Want(http.StatusServiceUnavailable).Body), "runs no edge")
	for _, process := range []*testbed.Sluice{edge, worker, recorder} {
		process.Client().Get("/healthz").Want(http.StatusOK)
		want(t, "has metrics", len(process.Client().Metrics()) > 0, true)
		want(t, "exit code", process.Stop(), 0)
	}
}

// A waiter that missed its wake-up would sleep for 300 s, which is beyond the client's patience.
func TestWaitersOnAnotherEdgeRaceTheirJobs(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{})
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 32"))
	front, other := sluice.Client(), sluice.Join("edge").Client()
	var mu sync.Mutex
	var slowest time.Duration
	var callers errgroup.Group
	callers.SetLimit(32)
	for i := range 1000 {
		callers.Go(func() error {
			prompt := "job " + strconv.Itoa(i)
			accepted, err := front.Try(t.Context(), http.MethodPost, "/v1/jobs", jobFor(testbed.ChatPath, string(front.ChatBody(prompt))))
			if err != nil {
				return err
			}
			job := "/v1/jobs/" + accepted.Get("id").Str
			woken, err := other.Try(t.Context(), http.MethodGet, job+"/wait?topic=AI_READY&timeout=300", nil)
			if err != nil {
				return err
			}
			mu.Lock()
			slowest = max(slowest, time.Since(woken.Get("at").Time()))
			mu.Unlock()
			result, err := other.Try(t.Context(), http.MethodGet, job+"/result", nil)
			if woken.Get("status").Str != string(api.Succeeded) || !strings.Contains(result.Text(), strconv.Quote(prompt)) {
				t.Errorf("%s: woken with %d %s, then read %d %s", prompt, woken.Status, woken.Body, result.Status, result.Body)
			}
			return err
		})
	}
	testbed.Check(t, "a caller", callers.Wait())
	want(t, "calls", provider.Stats().Calls, 1000)
	t.Logf("the slowest waiter woke %s after its job ended", slowest)
}

func TestThreeKillsLoseNothingAndRepeatOnlyOpenCalls(t *testing.T) {
	t.Parallel()
	const jobs, slots = 500, 8
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 8")+"jobs: {lease: 3s}")
	client := sluice.Client()
	client.Pause(api.Pause{})
	ids, wantedCalls := map[string]string{}, map[string]int{}
	for i := range jobs {
		prompt := strconv.Itoa(i)
		ids[prompt], wantedCalls[prompt] = client.Submit(prompt).ID, 1
	}
	client.Resume(api.Pause{})
	for range 3 {
		var answered []string
		for range jobs / 4 {
			call := provider.Next()
			call.Reply("answer " + call.Prompt)
			answered = append(answered, ids[call.Prompt])
		}
		for range slots {
			wantedCalls[provider.Next().Prompt]++
		}
		wantSuccess(t, client, answered...) // their usage is still on its way to the ledger
		sluice.Kill()
		if client = sluice.Client(); len(provider.Calls) > 0 {
			t.Fatalf("%d calls beyond the %d slots", len(provider.Calls), slots)
		}
		sluice.Restart()
	}
	for range jobs / 4 {
		call := provider.Next()
		call.Reply("answer " + call.Prompt)
	}
	for prompt, id := range ids {
		wantSuccess(t, client, id)
		want(t, "result", client.Result(id).Text(), "answer "+prompt)
	}
	for _, call := range provider.Seen() {
		wantedCalls[call.Prompt]--
	}
	for prompt, missing := range wantedCalls {
		want(t, "calls too few for job "+prompt, missing, 0)
	}
	rows := client.Usage(jobs, "status")
	if len(rows) != 1 || rows[0].Requests != jobs || rows[0].OutputTokens != jobs {
		t.Errorf("the ledger has %+v", rows)
	}
}
