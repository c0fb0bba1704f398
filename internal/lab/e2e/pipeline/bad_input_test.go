package pipeline

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestBadRequestsAreRefusedInTheRoutesShape(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, fmt.Sprintf("providers: {main: {base_url: %q}}\nmodels: {m: [{provider: main}]}", provider.URL)).Client()
	for _, path := range heldPaths {
		good := bodyFor(path, "m", "hi")
		for _, c := range []struct {
			client *testbed.Client
			body   string
			status int
			code   string
		}{
			{client, good[:len(good)-1], 400, "invalid_json"},
			{client, good + "x", 400, "invalid_json"},
			{client, "", 400, "invalid_json"},
			{client, "model=m", 400, "invalid_json"},
			{client, strings.Repeat("[", 1<<20), 400, "invalid_json"},
			{client, `{}`, 400, "missing_model"},
			{client, bodyFor(path, "", "hi"), 400, "missing_model"},
			{client, bodyFor(path, "other", "hi"), 404, "model_not_found"},
			{client.Priority("soon"), good, 400, "unknown_priority"},
			{client.Tenant(strings.Repeat("t", 129)), good, 400, "invalid_request"},
			{client.With(api.HeaderMaxWait, "soon"), good, 400, "invalid_request"},
			{client.With(api.HeaderExpiresIn, "-1"), good, 400, "invalid_request"},
			{client.With(api.HeaderFallback, "never"), good, 400, "invalid_request"},
		} {
			wantRefusal(t, path, c.client.Post(path, c.body), c.status, c.code)
			wantRefusal(t, "/v1/jobs", c.client.Post("/v1/jobs", jobFor(path, c.body)), c.status, c.code)
		}
		wantRefusal(t, path, client.Get(path), http.StatusMethodNotAllowed, "method_not_allowed")
	}
	wantRefusal(t, "/v1/jobs", client.Post("/v1/jobs", jobFor("/v1/images", `{"model":"m"}`)), 400, "invalid_request")
	wantRefusal(t, "/chat", client.Post("/chat/completions", "{}"), 404, "not_found")
	want(t, "calls", len(provider.Seen()), 0)
	want(t, "jobs", client.Get("/v1/jobs").Want(http.StatusOK).Get("data.#").Int(), 0)

	wait := "/v1/jobs/" + client.Model("m").Submit("hi").ID + "/wait"
	wantRefusal(t, wait, client.Get(wait+"?topic=READY"), 400, "unknown_topic")
	wantRefusal(t, wait, client.Get(wait+"?topic=AI_READY&timeout=soon"), 400, "invalid_request")
	wantRefusal(t, wait, client.Get("/v1/jobs/job_none/wait?topic=AI_READY"), 404, "job_not_found")
}

func TestBodyAboveMaxBodyIsRefused(t *testing.T) {
	t.Parallel()
	const limit = 16 << 10
	provider := testbed.Simulate(t, simulator.Options{})
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"jobs: {max_body: 16KiB}").Client()
	for _, path := range heldPaths {
		sized := func(size int) string {
			return bodyFor(path, "m", strings.Repeat("x", size-len(bodyFor(path, "m", ""))))
		}
		for _, body := range []string{sized(limit + 1), sized(4 << 20)} {
			unannounced := io.MultiReader(strings.NewReader(body))
			wantRefusal(t, path, client.Post(path, body), 413, "request_too_large")
			wantRefusal(t, path, client.Post(path, unannounced), 413, "request_too_large")
			wantRefusal(t, "/v1/jobs", client.Post("/v1/jobs", jobFor(path, body)), 413, "request_too_large")
		}
		client.Post(path, sized(limit)).Want(http.StatusOK)
	}
	want(t, "calls", provider.Stats().Calls, len(heldPaths))
}

func TestFullQueueRefusesNewWorkAndKeepsTheOld(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"jobs: {max_queued: 5}").Client()
	ids := []string{client.Submit("runs").ID}
	running := provider.Next()
	for i := range 4 {
		ids = append(ids, client.Tenant(fmt.Sprint("tenant-", i)).Submit("waits").ID)
	}
	for _, path := range heldPaths {
		for path, body := range map[string]string{path: bodyFor(path, "m", "hi"), "/v1/jobs": jobFor(path, bodyFor(path, "m", "hi"))} {
			refusal := client.Post(path, body)
			wantRefusal(t, path, refusal, 429, "queue_full")
			want(t, "may be tried again", refusal.Header.Get("Retry-After") != "" && refusal.Header.Get("X-Should-Retry") == "", true)
		}
	}
	provider.Handle((*testbed.Call).Simulate)
	running.Simulate()
	wantSuccess(t, client, ids...)
	client.Chat("there is room again").Want(http.StatusOK)
	want(t, "calls", len(provider.Seen()), 6)
	want(t, "requests booked", client.Usage(6)[0].Requests, 6)
}

func TestNATSOutageIsSaidAndLosesNothing(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{})
	hub := testbed.Serve(t, testbed.OneProvider(provider.URL, ""), testbed.Roles("recorder"))
	sluice := hub.Join("edge,worker")
	client := sluice.Client()
	client.Pause(api.Pause{})
	ids := []string{client.Submit("one").ID, client.Submit("two").ID}
	hub.Kill()
	testbed.Eventually(t, "/readyz to fail", func() bool { return client.Get("/readyz").Status == http.StatusServiceUnavailable })
	client.Get("/healthz").Want(http.StatusOK)

	pending := map[string]*testbed.Pending{"/v1/jobs": client.Begin(http.MethodPost, "/v1/jobs", jobFor(messagesPath, bodyFor(messagesPath, "m", "hi")))}
	for _, path := range heldPaths {
		pending[path] = client.Begin(http.MethodPost, path, bodyFor(path, "m", "hi"))
	}
	for _, part := range []string{"", "/result", "/wait?topic=AI_READY"} {
		pending["job"+part] = client.Begin(http.MethodGet, "/v1/jobs/"+ids[0]+part, nil)
	}
	for path, request := range pending {
		wantRefusal(t, path, request.Reply(), 503, "nats_unavailable")
	}

	hub.Restart()
	sluice.WaitReady(sluice.URL + "/readyz")
	client.Resume(api.Pause{})
	wantSuccess(t, client, ids...)
	client.Chat("back").Want(http.StatusOK)
	want(t, "calls, none of them for a refused request", provider.Stats().Calls, 3)
}
