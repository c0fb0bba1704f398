package cluster

import (
	"bytes"
	"fmt"
	"net/http"
	"reflect"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAStreamOfANewerFormatIsRefusedAndLeftAlone(t *testing.T) {
	t.Parallel()
	config := testbed.OneProvider(echoing(t).URL, unlimited)
	edge := testbed.Serve(t, config, testbed.Roles("edge"))
	edge.Client().Submit("queued")
	js := testbed.JetStream(t, edge.NATSURL)
	newer := streamInfo(t, js, "KV_SLUICE_JOBS").Config
	newer.Metadata["sluice.format"] = "2"
	_, err := js.UpdateStream(t.Context(), newer)
	testbed.Check(t, "mark the stream", err)
	before := streamInfo(t, js, "SLUICE_QUEUE")

	worker := testbed.Serve(t, config+"jobs: {max_queued: 10}\n", testbed.Roles("worker"), testbed.NATS(edge.NATSURL), testbed.Unready())
	if worker.ExitCode() == 0 || !strings.Contains(worker.Logs(), "KV_SLUICE_JOBS: written in a newer format") {
		t.Errorf("exit code %d, and the log does not name the stream", worker.ExitCode())
	}
	if after := streamInfo(t, js, "SLUICE_QUEUE"); !reflect.DeepEqual(after.Config, before.Config) || after.State.Msgs != 1 {
		t.Errorf("the queue was changed from\n%+v to\n%+v", before, after)
	}
}

func TestAMessageOfANewerFormatStaysQueuedAndBlocksNothing(t *testing.T) {
	t.Parallel()
	edge := testbed.Serve(t, testbed.OneProvider(echoing(t).URL, "concurrency: 1"), testbed.Roles("edge"))
	client, js := edge.Client(), testbed.JetStream(t, edge.NATSURL)
	newer := []byte(`{"v":2,"shape":"unknown"}`)
	ack, err := js.Publish(t.Context(), "sluice.queue.main.normal.default", newer)
	testbed.Check(t, "queue a message", err)
	id := "job_" + strings.Repeat("0", 32)
	_, err = js.Publish(t.Context(), "$KV.SLUICE_JOBS.job."+id+".default", newer)
	testbed.Check(t, "store a record", err)
	job := client.Submit("behind it")

	worker := edge.Join("worker")
	wantAnswer(t, client, job.ID, "behind it")
	worker.WaitLog("newer")
	worker.Stop()
	if code := client.Get("/v1/jobs/" + id).Want(http.StatusServiceUnavailable).ErrorCode(); code != api.NewerFormat.Name {
		t.Errorf("the record was refused with %q", code)
	}
	queue, err := js.Stream(t.Context(), "SLUICE_QUEUE")
	testbed.Check(t, "open the queue", err)
	if msg, err := queue.GetMsg(t.Context(), ack.Sequence); err != nil || !bytes.Equal(msg.Data, newer) {
		t.Errorf("the message is now %v, %v", msg, err)
	}
}

func TestJobsThatANewConfigurationHasNoPlaceForAreMovedOrEnded(t *testing.T) {
	t.Parallel()
	url := echoing(t).URL + "/v1"
	edge := testbed.Serve(t, fmt.Sprintf(`
providers:
  old: {base_url: %[1]q, limits: {rpm: 1}}
  main: {base_url: %[1]q, limits: {rpm: 1}}
models:
  alone: [{provider: old}]
  backed: [{provider: old}, {provider: main}]
  "*": [{provider: main}]
`, url), testbed.Roles("edge"))
	client := edge.Client()
	var stranded []api.Job
	for range 3 {
		stranded = append(stranded, client.Model("alone").Submit("nowhere to go"))
	}
	held := client.Model("alone").BeginChat("held")
	waiting := submitWithInput(client.Model("alone"))
	moved := map[string]api.Job{
		"next target":      client.Model("backed").Submit("next target"),
		"default priority": client.Priority("urgent").Submit("default priority"),
		"own quota":        client.Model("split").Submit("own quota"),
	}

	testbed.Serve(t, fmt.Sprintf(`
providers:
  main: {base_url: %q, limits: {rpm: 60000}, models: {split: {limits: {concurrency: 1}}}}
priorities: [{name: normal, weight: 1}]
`, url), testbed.Roles("worker"), testbed.NATS(edge.NATSURL))
	putInput(client, waiting.ID, "late")
	for prompt, job := range moved {
		wantAnswer(t, client, job.ID, prompt)
	}
	for _, job := range append(stranded, waiting) {
		wantStatus(t, client, job.ID, api.Failed)
		if why := client.Job(job.ID).Error; why.Code != api.ProviderRemoved.Name || !strings.Contains(why.Message, `"old"`) {
			t.Errorf("a job ended with %+v", why)
		}
	}
	if code := held.Reply().Want(http.StatusBadGateway).ErrorCode(); code != api.ProviderRemoved.Name {
		t.Errorf("a held call ended with %q", code)
	}
	testbed.AwaitEmpty(t, testbed.JetStream(t, edge.NATSURL), "SLUICE_QUEUE")
}

func TestJobsOfAProviderThatIsRemovedDuringACoolDownAreEnded(t *testing.T) {
	t.Parallel()
	old := testbed.NewProvider(t)
	old.Handle(func(call *testbed.Call) {
		call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "3600"}, "{}")
	})
	sluice := testbed.Serve(t, testbed.OneProvider(old.URL, "concurrency: 1"))
	client := sluice.Client()
	job := client.Submit("hello")
	testbed.Eventually(t, "a cool-down", func() bool { return client.Metrics().Sum("sluice_quota_cooldown_seconds") > 0 })

	sluice.Stop()
	sluice.Reconfigure(strings.ReplaceAll(testbed.OneProvider(echoing(t).URL, ""), "main", "other"))
	sluice.Restart()
	wantStatus(t, client, job.ID, api.Failed)
}

func TestAnOldWorkerDoesNotEndJobsForAProviderThatOnlyNewOnesKnow(t *testing.T) {
	t.Parallel()
	before := testbed.OneProvider(echoing(t).URL, unlimited)
	sluice := testbed.Serve(t, strings.ReplaceAll(before, "main", "added"))
	old := testbed.Serve(t, before, testbed.Roles("worker"), testbed.NATS(sluice.NATSURL))
	client := sluice.Client()
	for i := range 10 {
		prompt := fmt.Sprint("prompt ", i)
		client.Chat(prompt).Want(http.StatusOK)
		wantAnswer(t, client, client.Submit(prompt).ID, prompt)
	}
	if !old.Running() {
		t.Error("the old worker has exited")
	}
}
