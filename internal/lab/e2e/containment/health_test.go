package containment

import (
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

const noSuchDeployment = `{"error":{"code":"DeploymentNotFound"}}`

func TestWhatIsDownWithNoWorkWaitingBecomesUnknown(t *testing.T) {
	t.Parallel()
	s := serveTwoModels(t, sharedQuota)
	s.ask = askHeld
	s.refuse(notHealthy, http.StatusNotFound, noSuchDeployment)
	same(t, "the first call", s.answerOf("guarded", "hello"), fromBackup)
	s.refuse(func(*testbed.Call) bool { return true }, http.StatusUnauthorized, `{"error":{"code":"invalid_api_key"}}`)
	s.answerOf("healthy", "hello")
	same(t, "health", s.health(), "down down up")

	testbed.Eventually(t, "both to be unknown", func() bool { return s.health() == "unknown unknown up" })
	metrics := s.Metrics()
	same(t, "unknown in the metrics", metrics.Sum("sluice_account_health", `state="unknown"`)+metrics.Sum("sluice_endpoint_health", `state="unknown"`), 2)
	same(t, "sluice_provider_up", s.providerUp(), 1)
	same(t, "outages", s.Get("/v1/status").Get("quotas.#.outage").Raw, "[]")

	s.main.Handle(replyWith("fine"))
	same(t, "the next call", s.answerOf("guarded", "hello"), fromMain)
	same(t, "health", s.health(), "up up up")
}

func TestJobsThatWaitForAnEndpointAreCountedListedPausedAndCancelled(t *testing.T) {
	t.Parallel()
	s := serveTwoModels(t, sharedQuota)
	const flex = `"service_tier":"flex"`
	client := s.Model("faulty")
	ids := []string{client.Submit("cheap", flex).ID}
	s.main.Next().Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "590"}, "{}")
	s.main.Handle(replyWith("fine"))
	js := testbed.JetStream(t, s.natsURL)
	awaitParked := func() {
		testbed.Eventually(t, "the jobs to be in a branch", func() bool { return countInBranches(t, js) == len(ids) })
	}
	awaitParked()
	for range 4 {
		ids = append(ids, client.Submit("cheap", flex).ID)
	}
	awaitParked()

	testbed.Eventually(t, "a depth of five, with an age", func() bool {
		queue := s.Get("/v1/status").Get(`quotas.#(name=="main").queues.#(priority=="normal")`)
		return queue.Get("depth").Int() == 5 && queue.Get("oldest_seconds").Float() > 0
	})
	testbed.Eventually(t, "the last job to be fifth", func() bool { return s.Job(ids[4]).QueuePosition == 5 })
	if start := s.Job(ids[0]).EstimatedStart; start == nil || time.Until(*start) < 8*time.Minute {
		t.Errorf("the first job is to start at %v", start)
	}
	same(t, "listed", s.Get("/v1/jobs?status=queued&provider=main").Get("data.#").Int(), 5)

	s.Pause(api.Pause{Provider: "main"})
	testbed.Eventually(t, "a paused job to have no start", func() bool { return s.Job(ids[0]).EstimatedStart == nil })
	s.Post("/v1/jobs/cancel?provider=main", nil).Want(http.StatusOK)
	for _, id := range ids {
		same(t, "status", s.Job(id).Status, api.Cancelled)
	}
	testbed.Eventually(t, "an empty queue", func() bool { return s.Depth() == 0 })
}

func countInBranches(t *testing.T, js jetstream.JetStream) (count int) {
	queue, err := js.Stream(t.Context(), "SLUICE_QUEUE")
	testbed.Check(t, "find the queue", err)
	info, err := queue.Info(t.Context(), jetstream.WithSubjectFilter("sluice.queue.*.*.*.*"))
	testbed.Check(t, "count the queue", err)
	for _, messages := range info.State.Subjects {
		count += int(messages)
	}
	return count
}

func TestAModelNameThatACallerChoseIsNoLabel(t *testing.T) {
	t.Parallel()
	s := serveTwoModels(t, sharedQuota)
	s.refuse(notHealthy, http.StatusInternalServerError, "{}")
	for range 3 {
		s.Model("made-up").Submit("hello")
	}
	testbed.Eventually(t, "the outage", func() bool { return s.Metrics().Sum("sluice_endpoint_health", `model="*"`, `state="down"`) == 1 })
	same(t, "its state in status", s.Get("/v1/status").Get(`providers.#(name=="main").endpoints.#(model=="made-up").state`).Str, "down")
	same(t, "its name is in the metrics", strings.Contains(string(s.Get("/metrics").Body), "made-up"), false)
}

func TestAStallOfNATSIsNotBlamedOnTheProvider(t *testing.T) {
	t.Parallel()
	const calls, firstByte = 12, 4 * time.Second
	provider := testbed.NewProvider(t)
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 16")+"timeouts: {first_byte: 4s}", testbed.Roles("edge,recorder"))
	worker, client := edge.Join("worker"), edge.Client()
	var ids []string
	client.Pause(api.Pause{})
	for range calls {
		ids = append(ids, client.Submit("hello", `"stream":true`).ID)
	}
	client.Resume(api.Pause{})
	var open []*testbed.Call
	for range calls {
		open = append(open, provider.Next())
	}
	provider.Handle(replyWith("called again"))

	// The worker learns a limit from the headers, and waits for NATS to store it. The provider answers in good time.
	edge.Freeze()
	for _, call := range open {
		call.WithHeader("X-Ratelimit-Limit-Requests", "6000").Raw("")
		time.AfterFunc(firstByte/8, func() { call.Reply("fine") })
	}
	time.Sleep(firstByte + time.Second) // the length of the stall
	edge.Thaw()

	for _, id := range ids {
		client.Wait(id)
		same(t, "the answer", client.Result(id).Text(), "fine")
	}
	same(t, "faults", worker.Client().Metrics().Sum("sluice_provider_calls_total", `result="faulted"`), 0)
	same(t, "the log tells of an outage", strings.Contains(worker.Logs(), "is down"), false)
}
