package webhooks

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestAReloadAddsMovesAndRemovesAWebhook(t *testing.T) {
	t.Parallel()
	plain, wrong, right := echoing(t), testbed.NewReceiver(t), testbed.NewReceiver(t)
	wrong.Answer(always(http.StatusNotFound))
	sluice := testbed.Serve(t, plain)
	client := sluice.Client()
	client.Submit("before there is a webhook")
	client.Usage(1)
	_, err := testbed.JetStream(t, sluice.NATSURL).Stream(t.Context(), "SLUICE_WEBHOOKS")
	if !errors.Is(err, jetstream.ErrStreamNotFound) || client.Get("/v1/status").Get("webhooks").Exists() {
		t.Errorf("without webhooks there is a stream (%v), or an entry in status", err)
	}

	reload(t, sluice, plain+wrong.Entry("app")+wrong.Entry("old"))
	ids := endJobs(client, 3)
	awaitStatus(t, client, "old", "the failure", func(w api.WebhookStatus) bool { return w.Backlog == 3 && w.Error == "HTTP 404" })

	// The first secret is not the receiver's, as while one replaces another.
	const nextSecret = "whsec_YSBzZWNyZXQgdGhhdCBpcyBzdGlsbCB0byBjb21l "
	reload(t, sluice, plain+strings.Replace(right.Entry("app"), "whsec_", nextSecret+"whsec_", 1))
	events := right.Await(3)
	wantSubjects(t, events, ids...)
	if signatures := strings.Fields(events[0].Header.Get("Webhook-Signature")); len(signatures) != 2 {
		t.Errorf("two secrets gave the signatures %q", signatures)
	}
	awaitStatus(t, client, "old", "the removed webhook", func(w api.WebhookStatus) bool { return w.Removed && w.Backlog == 3 })
}

func TestOnlyWorkersNeedTheSecretsAndNoneShowsThem(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	receiver.Stop()
	const token = "the-token-in-the-url"
	config := echoing(t, `  - {url: "${HOOK_URL}", secret: "${HOOK_SECRET}"}`+"\n") + "log: {level: debug}\n"
	edge := testbed.Serve(t, config, testbed.Roles("edge"))
	worker := edge.Join("worker", testbed.Env("HOOK_URL="+receiver.URL+"?token="+token, "HOOK_SECRET="+testbed.WebhookSecret))
	client := edge.Client()
	id := client.Submit("hello").ID
	awaitStatus(t, client, client.Status().Webhooks[0].Name, "the failure", func(w api.WebhookStatus) bool { return w.Backlog == 1 && w.Error != "" })
	worker.WaitLog("a webhook did not accept an event")

	shown := fmt.Sprint(edge.Logs(), worker.Logs(), string(client.Get("/v1/status").Body), client.Metrics(), worker.Client().Metrics())
	for _, secret := range []string{token, strings.TrimPrefix(receiver.URL, "http://"), strings.TrimPrefix(testbed.WebhookSecret, "whsec_")} {
		if strings.Contains(shown, secret) {
			t.Errorf("%q is in a log, in status or in the metrics", secret)
		}
	}
	receiver.Start()
	wantSubjects(t, receiver.Await(1), id)
}

func TestARestoreSendsTheBacklogAndNotWhatWasAccepted(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	sluice := testbed.Serve(t, echoing(t, receiver.Entry("app")))
	client := sluice.Client()
	accepted := endJobs(client, 5)
	receiver.Await(5)
	awaitEmpty(t, client, "app")
	receiver.Stop()
	waiting := append(endJobs(client, 3), client.StartBatch("line").ID)
	awaitStatus(t, client, "app", "the backlog", func(w api.WebhookStatus) bool { return w.Backlog == 4 })
	stream, err := testbed.JetStream(t, sluice.NATSURL).Stream(t.Context(), "SLUICE_WEBHOOKS")
	testbed.Check(t, "find the stream", err)
	testbed.Eventually(t, "all outcomes to be marked", func() bool {
		mark, err := stream.GetLastMsgForSubject(t.Context(), "sluice.webhook.mark.outcomes")
		return err == nil && strings.Contains(string(mark.Data), `"seq":9,`)
	})

	backup := filepath.Join(t.TempDir(), "backup.zip")
	run := func(command string) {
		if process := testbed.Start(t, nil, testbed.Binary(t), command, "--config", sluice.ConfigPath, backup); process.ExitCode() != 0 {
			t.Fatalf("%s: %s", command, process.Logs())
		}
	}
	run("backup")
	sluice.Kill()
	testbed.Check(t, "empty the folder", os.RemoveAll(sluice.DataDir))
	run("restore")
	receiver.Start()
	sluice.Restart()

	// Keepers read the outcomes in order, so this one's event comes after any that is repeated.
	last := client.Submit("last").ID
	receiver.Await(10)
	awaitEmpty(t, client, "app")
	wantSubjects(t, receiver.Tries(), slices.Concat(accepted, waiting, []string{last})...)
}
