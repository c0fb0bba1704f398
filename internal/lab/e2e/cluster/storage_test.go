package cluster

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

// fill submits jobs until one is refused, which must be for lack of storage, and returns the others' ids.
func fill(t *testing.T, client *testbed.Client, prompt string) (accepted []string) {
	t.Helper()
	for len(accepted) < 1000 {
		reply := client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(prompt)})
		if reply.Status != http.StatusAccepted {
			if reply.Want(http.StatusServiceUnavailable).ErrorCode() != api.StorageFull.Name || len(accepted) == 0 {
				t.Fatalf("job %d was refused with %s", len(accepted), reply.Body)
			}
			return accepted
		}
		accepted = append(accepted, reply.Get("id").String())
	}
	t.Fatal("no job was refused")
	return nil
}

func waitUntilAccepting(t *testing.T, client *testbed.Client) {
	t.Helper()
	var reply testbed.Reply
	testbed.Eventually(t, "a job to be accepted", func() bool {
		reply = client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("room again")})
		return reply.Status == http.StatusAccepted
	})
	wantStatus(t, client, reply.Get("id").String(), api.Succeeded)
}

// accountOf is a NATS configuration whose one account has that much storage.
func accountOf(size string) string {
	return fmt.Sprintf("accounts {SLUICE {jetstream {max_file: %s}, users: [{user: sluice, password: sluice}]}}\nno_auth_user: sluice", size)
}

func TestAFullAccountRefusesNewWorkFinishesTheRestAndRecovers(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply("done") })
	server := natscluster.Start(t, natscluster.Options{Nodes: 1, Config: accountOf("16MB")})
	edge := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited)+"usage: {max_buffer: 1MiB}\n", testbed.Roles("edge"), testbed.NATS(server.URL()))
	client := edge.Client()
	waiting := client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{a}}"), Inputs: []string{"a"}})
	accepted := fill(t, client, strings.Repeat("x", 200<<10))
	// Small jobs take what is left.
	for client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(strings.Repeat("x", 4<<10))}).Status == http.StatusAccepted {
	}
	waitForProbe(t, edge, "/readyz", http.StatusOK)
	if reply := client.Do(http.MethodPut, "/v1/jobs/"+waiting.ID+"/inputs/a", strings.Repeat("x", 200<<10)); reply.ErrorCode() != api.StorageFull.Name {
		t.Errorf("an input got %d %s", reply.Status, reply.Body)
	}

	edge.Join("worker")
	for _, id := range accepted {
		wantAnswer(t, client, id, "done")
	}
	waitUntilAccepting(t, client)
}

func TestAnAccountSmallerThanTheUsageBufferIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	server := natscluster.Start(t, natscluster.Options{Nodes: 1, Config: accountOf("16MB")})
	testbed.Serve(t, testbed.OneProvider(echoing(t).URL, ""), testbed.NATS(server.URL()), testbed.Unready()).WaitLog("usage.max_buffer")
}

// limitStream bounds a stream's messages. -1 lifts the bound.
func limitStream(t *testing.T, js jetstream.JetStream, stream string, messages int64) {
	t.Helper()
	config := streamInfo(t, js, stream).Config
	config.MaxMsgs = messages
	_, err := js.UpdateStream(t.Context(), config)
	testbed.Check(t, "limit "+stream, err)
}

func TestAnAnswerWaitsForRoomInAFullStream(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited))
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	job := client.Submit("before")
	call := provider.Next()
	limitStream(t, js, "KV_SLUICE_JOBS", int64(streamInfo(t, js, "KV_SLUICE_JOBS").State.Msgs))

	refused := client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("refused")})
	if code := refused.Want(http.StatusServiceUnavailable).ErrorCode(); code != api.StorageFull.Name {
		t.Errorf("a job was refused with %q", code)
	}
	call.Reply("paid for")
	sluice.WaitLog("storage is full")

	provider.Handle(echo)
	limitStream(t, js, "KV_SLUICE_JOBS", -1)
	wantAnswer(t, client, job.ID, "paid for")
	waitUntilAccepting(t, client)
	testbed.AwaitEmpty(t, js, "SLUICE_QUEUE")
	for _, call := range provider.Seen() {
		if call.Prompt == "refused" {
			t.Error("the job that was refused reached the provider")
		}
	}
}

func TestAStreamedAnswerWaitsForRoomForItsChunks(t *testing.T) {
	t.Parallel()
	provider := echoing(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, unlimited))
	client, js := sluice.Client(), testbed.JetStream(t, sluice.NATSURL)
	limitStream(t, js, "SLUICE_CHUNKS", 1)
	job := client.Submit("hello", `"stream":true`)
	sluice.WaitLog("storage is full")
	limitStream(t, js, "SLUICE_CHUNKS", -1)
	wantAnswer(t, client, job.ID, "hello")
	if calls := len(provider.Seen()); calls != 1 {
		t.Errorf("the job made %d calls", calls)
	}
}
