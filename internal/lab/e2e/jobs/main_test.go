package jobs

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const (
	roomy = "concurrency: 64"
	keys  = "keys: [{key: acme-key, tenant: acme}, {key: rival-key, tenant: rival}]\nadmin_key: admin-key\n"
)

// start serves one provider, whose calls wait for the test.
func start(t *testing.T, limits, moreConfig string) (*testbed.Sluice, *testbed.Provider) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	return testbed.Serve(t, testbed.OneProvider(provider.URL, limits)+moreConfig), provider
}

// startEcho serves a provider that answers with the prompt, and refuses one that starts with "fail".
func startEcho(t *testing.T, moreConfig string) (*testbed.Sluice, *testbed.Provider) {
	sluice, provider := start(t, roomy, moreConfig)
	provider.Handle(echo)
	return sluice, provider
}

func echo(call *testbed.Call) {
	if strings.HasPrefix(call.Prompt, "fail") {
		call.Status(http.StatusBadRequest, nil, `{"error":{"message":"refused"}}`)
	} else {
		call.Reply(call.Prompt)
	}
}

// spread runs step for 0 to n-1, on that many goroutines.
func spread(t *testing.T, n, goroutines int, step func(i int)) {
	t.Helper()
	var next atomic.Int64
	var group sync.WaitGroup
	for range goroutines {
		group.Go(func() {
			for i := int(next.Add(1)) - 1; i < n && !t.Failed(); i = int(next.Add(1)) - 1 {
				step(i)
			}
		})
	}
	if group.Wait(); t.Failed() {
		t.FailNow()
	}
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %.300s, want %.300s", what, fmt.Sprint(got), fmt.Sprint(want))
	}
}

// refused checks an error reply, whose message must name the cause.
func refused(t *testing.T, reply testbed.Reply, code api.Code, cause string) {
	t.Helper()
	if reply.Status != code.Status || reply.ErrorCode() != code.Name || !strings.Contains(reply.Get("error.message").Str, cause) {
		t.Errorf("got %d %.300s, want %d %s naming %q", reply.Status, reply.Body, code.Status, code.Name, cause)
	}
}

func withInputs(client *testbed.Client, prompt string, inputs ...string) api.Job {
	return client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(prompt), Inputs: inputs})
}

func put(client *testbed.Client, id, name, text string) testbed.Reply {
	return client.Do(http.MethodPut, "/v1/jobs/"+id+"/inputs/"+name, text)
}

func cancel(client *testbed.Client, id string) api.Job {
	return testbed.Decode[api.Job](client.Post("/v1/jobs/"+id+"/cancel", nil), http.StatusOK)
}

func finished(client *testbed.Client, prompt string, fields ...string) api.Job {
	job := client.Submit(prompt, fields...)
	client.Wait(job.ID)
	return job
}

func feed(client *testbed.Client, query string) api.Events {
	return testbed.Decode[api.Events](client.Get("/v1/events?"+query), http.StatusOK)
}

func awaitWaiters(t *testing.T, client *testbed.Client, count int) {
	t.Helper()
	testbed.Eventually(t, "the waiters", func() bool { return int(client.Metrics().Sum("sluice_waiters")) == count })
}
