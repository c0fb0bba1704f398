package cluster

import (
	"fmt"
	"net/http"
	"slices"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

func TestARollingRestartUnderLoadFailsAndRepeatsNoCall(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		call.Token(call.Prompt)
		time.Sleep(100 * time.Millisecond) // so that every stop meets calls under way
		call.Reply()
	})
	// There are fewer slots than callers, so some calls are in the queue too.
	config := testbed.OneProvider(provider.URL, "concurrency: 9") + fmt.Sprintf("database: {url: %q}\n", postgres.Start(t).URL())
	server := natscluster.Start(t, natscluster.Options{Nodes: 1})
	var processes []*testbed.Sluice
	for _, role := range []string{"edge", "edge", "worker", "worker", "recorder"} {
		processes = append(processes, testbed.Serve(t, config, testbed.Roles(role), testbed.NATS(server.URL())))
	}
	front := &balancer{edges: []*testbed.Client{processes[0].Client(), processes[1].Client()}}
	load := startLoad(t, slices.Repeat([]func(string) error{front.held, front.streamed, front.kept}, 4)...)
	for _, process := range processes {
		load.advance(24)
		if code := process.Stop(); code != 0 {
			t.Errorf("%s exited with code %d", process, code)
		}
		process.Restart()
	}
	load.advance(24)
	requests := load.stop()

	if calls := len(provider.Seen()); calls != requests {
		t.Errorf("%d requests made %d calls", requests, calls)
	}
	if rows := front.edges[0].Usage(requests, "status"); len(rows) != 1 || rows[0].Requests != int64(requests) {
		t.Errorf("%d requests are booked as %+v", requests, rows)
	}
	t.Logf("%d requests", requests)
}

func TestAStoppingEdgeReleasesLongPollsAndFinishesHeldCalls(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited)+"timeouts: {shutdown: 10m}\n")
	client := sluice.Client()
	held := client.BeginChat("hello")
	call := provider.Next()
	wait := client.Begin(http.MethodGet, "/v1/jobs/"+submitWithInput(client).ID+"/wait?timeout=300", nil)
	feed := client.Begin(http.MethodGet, "/v1/events?timeout=300", nil)
	testbed.Eventually(t, "both long-polls", func() bool { return client.Metrics().Sum("sluice_waiters") == 2 })

	sluice.Signal(syscall.SIGTERM)
	wait.Reply().Want(http.StatusNoContent)
	if feed.Reply().Want(http.StatusOK).Get("next").String() == "" {
		t.Error("the feed gave no cursor to come back with")
	}
	if reply, err := client.Try(t.Context(), http.MethodGet, "/readyz", nil); err == nil && reply.Status == http.StatusOK {
		t.Error("a stopping process says that it is ready")
	}
	call.Reply("late")
	if got := held.Reply().Want(http.StatusOK).Text(); got != "late" || sluice.ExitCode() != 0 {
		t.Errorf("got %q and exit code %d", got, sluice.ExitCode())
	}
	sluice.Restart()
	client.Usage(1)
}

func TestAHeldCallPastTheGracePeriodIsToldToTryAgain(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited)+"timeouts: {shutdown: 100ms}\n")
	held := sluice.Client().BeginChat("hello")
	provider.Next()
	sluice.Stop()
	if reply := held.Reply().Want(http.StatusServiceUnavailable); reply.ErrorCode() != api.ShuttingDown.Name || reply.Header.Get("X-Should-Retry") == "false" {
		t.Errorf("got %s with %v", reply.Body, reply.Header)
	}
}

func TestALastAttemptThatOutlastsTheGracePeriodIsHandedBack(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	// With this lease, only a hand-back can free the job and its slot in time.
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+
		"retry: {max_attempts: 2, base: 1ms}\ntimeouts: {shutdown: 100ms}\njobs: {lease: 1h}\n", testbed.Roles("edge"))
	worker, client := edge.Join("worker"), edge.Client()
	job := client.Submit("hello")
	provider.Next().Status(http.StatusInternalServerError, nil, "{}")
	last := provider.Next()

	edge.Join("worker")
	if code := worker.Stop(); code != 0 {
		t.Errorf("exit code %d", code)
	}
	testbed.Receive(t, "the call to be closed", last.Done)
	provider.Next().Reply("again")
	wantAnswer(t, client, job.ID, "again")
}
