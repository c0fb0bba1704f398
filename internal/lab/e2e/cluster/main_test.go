package cluster

import (
	"context"
	"net/http"
	"os/exec"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// unlimited spares a quota the slow start that it has while its limits are unknown.
const unlimited = "rpm: 600000"

// echoing starts a provider whose answer is the prompt.
func echoing(t *testing.T) *testbed.Provider {
	provider := testbed.NewProvider(t)
	provider.Handle(echo)
	return provider
}

func echo(call *testbed.Call) { call.Reply(call.Prompt) }

func streamInfo(t *testing.T, js jetstream.JetStream, name string) *jetstream.StreamInfo {
	t.Helper()
	var stream jetstream.Stream
	testbed.Eventually(t, "the stream "+name, func() (found bool) {
		var err error
		stream, err = js.Stream(t.Context(), name)
		return err == nil
	})
	return stream.CachedInfo()
}

// waitForProbe waits until a path gives the status. Each try has a connection of its own, as a kubelet's has.
func waitForProbe(t *testing.T, process *testbed.Sluice, path string, status int) {
	t.Helper()
	client := process.Client().With("Connection", "close")
	testbed.Eventually(t, process.String()+" to answer "+path+" with "+http.StatusText(status), func() bool {
		reply, err := client.Try(t.Context(), http.MethodGet, path, nil)
		return err == nil && reply.Status == status
	})
}

// run runs a command of the binary to its end, and returns all that it printed.
func run(t *testing.T, args ...string) (string, error) {
	t.Helper()
	binary := testbed.Binary(t)
	ctx, cancel := context.WithTimeout(t.Context(), testbed.Patience)
	defer cancel()
	cmd := exec.CommandContext(ctx, binary, args...)
	cmd.Env, cmd.Dir = testbed.Environ(), t.TempDir()
	output, err := cmd.CombinedOutput()
	return string(output), err
}

func succeeds(t *testing.T, args ...string) string {
	t.Helper()
	output, err := run(t, args...)
	if err != nil {
		t.Fatalf("%q: %v\n%s", args, err, output)
	}
	return output
}

func failsWith(t *testing.T, reason string, args ...string) {
	t.Helper()
	if output, err := run(t, args...); err == nil || !strings.Contains(output, reason) {
		t.Fatalf("%q: want a failure that says %q, got %v\n%s", args, reason, err, output)
	}
}

// wantAnswer waits for a job, which must succeed with that text.
func wantAnswer(t *testing.T, client *testbed.Client, id, text string) {
	t.Helper()
	wantStatus(t, client, id, api.Succeeded)
	if got := client.Result(id).Text(); got != text {
		t.Fatalf("%s answered %.60q, want %.60q", id, got, text)
	}
}

func wantStatus(t *testing.T, client *testbed.Client, id string, status api.JobStatus) {
	t.Helper()
	if got := client.Wait(id).Status; got != status {
		t.Fatalf("%s is %s, want %s: %+v", id, got, status, client.Job(id).Error)
	}
}

func submitWithInput(client *testbed.Client) api.Job {
	return client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{text}}"), Inputs: []string{"text"}})
}

func putInput(client *testbed.Client, id, text string) {
	client.Do(http.MethodPut, "/v1/jobs/"+id+"/inputs/text", text).Want(http.StatusOK)
}

// large is a prompt that is too long for a NATS message.
func large(word string) string { return strings.Repeat(word, (1<<20)/len(word)+1) }
