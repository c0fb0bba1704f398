package webhooks

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestJobsThatEndWhileTheReceiverIsDownArriveThoughSluiceIsKilled(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	receiver.Stop()
	// A short lease, since the dead keeper holds the last outcomes for that long.
	sluice := testbed.Serve(t, echoing(t, receiver.Entry("app"))+"jobs: {lease: 3s}\n")
	client := sluice.Client()
	ids := endJobs(client, 300)
	sluice.Kill()
	sluice.Restart()
	awaitStatus(t, client, "app", "the backlog and its cause", func(w api.WebhookStatus) bool {
		return w.Backlog >= len(ids) && w.Error == "no connection" && !w.FailingSince.IsZero() && w.OldestSeconds > 0
	})
	if metrics := client.Metrics(); metrics.Sum("sluice_webhook_backlog", `webhook="app"`) < 300 || metrics.Sum("sluice_webhook_oldest_seconds") == 0 {
		t.Error("the metrics do not show the backlog")
	}

	receiver.Start()
	returned := time.Now()
	wantSubjects(t, receiver.Await(len(ids)), ids...)
	took := time.Since(returned)
	t.Logf("all arrived %v after the receiver's return", took)
	if took > time.Minute {
		t.Error("that is more than a minute")
	}
	if status := awaitEmpty(t, client, "app"); status != (api.WebhookStatus{Name: "app"}) {
		t.Errorf("status has %+v", status)
	}
}

func TestARedirectIsAFailureAndTheRetryHasTheSameID(t *testing.T) {
	t.Parallel()
	receiver, elsewhere := testbed.NewReceiver(t), testbed.NewReceiver(t)
	var tries atomic.Int32
	receiver.Answer(func(_ testbed.Delivery, w http.ResponseWriter) int {
		w.Header().Set("Location", elsewhere.URL)
		if tries.Add(1) == 1 {
			return http.StatusTemporaryRedirect
		}
		return http.StatusOK
	})
	client := testbed.Serve(t, echoing(t, receiver.Entry("app"))).Client()
	client.Submit("hello")
	receiver.Await(1)
	first, second := receiver.Tries()[0], receiver.Tries()[1]
	if first.ID != second.ID || string(first.Body) != string(second.Body) || first.Header.Get("Webhook-Timestamp") == second.Header.Get("Webhook-Timestamp") {
		t.Errorf("the tries were\n%v %s\n%v %s", first.Header, first.Body, second.Header, second.Body)
	}
	if len(elsewhere.Tries()) > 0 {
		t.Error("the redirect was followed")
	}
	awaitEmpty(t, client, "app")
	if metrics := client.Metrics(); metrics.Sum("sluice_webhook_tries_total", `result="failed"`) != 1 || metrics.Sum("sluice_webhook_tries_total") != 2 {
		t.Error("the metrics do not count one failed try of two")
	}
}

func TestRetryAfterPausesTheWholeReceiver(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	receiver.Answer(func(_ testbed.Delivery, w http.ResponseWriter) int {
		w.Header().Set("Retry-After", "4")
		return http.StatusTooManyRequests
	})
	client := testbed.Serve(t, echoing(t, receiver.Entry("app"))).Client()
	client.Submit("first")
	awaitStatus(t, client, "app", "the refusal", func(w api.WebhookStatus) bool { return w.Error == "HTTP 429" })
	receiver.Answer(nil)
	client.Submit("second")
	if gap := receiver.Await(2)[0].At.Sub(receiver.Tries()[0].At); gap < 4*time.Second {
		t.Errorf("the next request came after %v", gap)
	}
}

func TestAHangingReceiverAndRefusedEventsHoldUpNothingElse(t *testing.T) {
	t.Parallel()
	hanging, choosy := testbed.NewReceiver(t), testbed.NewReceiver(t)
	var open atomic.Int32
	hanging.Answer(func(delivery testbed.Delivery, _ http.ResponseWriter) int {
		open.Add(1)
		<-delivery.Done
		return http.StatusGatewayTimeout
	})
	choosy.Answer(func(delivery testbed.Delivery, _ http.ResponseWriter) int {
		if delivery.Data("tenant").Str == "refused" {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	client := testbed.Serve(t, echoing(t, hanging.Entry("hanging"), choosy.Entry("choosy"))).Client()
	endJobs(client.Tenant("refused"), 80)
	ids := endJobs(client.Tenant("welcome"), 20)
	wantSubjects(t, choosy.Await(len(ids)), ids...)
	client.Usage(100)
	if timedOut, open := len(hanging.Tries()), open.Load(); timedOut > 0 || open != 32 {
		t.Errorf("by then the hanging receiver had got %d requests, of which %d had timed out", open, timedOut)
	}
}

func TestAFullBacklogGivesUpItsOldestEvents(t *testing.T) {
	t.Parallel()
	receiver := testbed.NewReceiver(t)
	receiver.Answer(always(http.StatusInternalServerError))
	sluice := testbed.Serve(t, echoing(t, receiver.Entry("app", "max_backlog: 5")))
	client := sluice.Client()
	endJobs(client, 3)
	awaitStatus(t, client, "app", "the first events", func(w api.WebhookStatus) bool { return w.Backlog == 3 })
	newest := endJobs(client, 5)
	awaitStatus(t, client, "app", "what was given up", func(w api.WebhookStatus) bool { return w.Backlog == 5 && w.GivenUp == 3 && w.Error != "" })
	if counted := client.Metrics().Sum("sluice_webhook_given_up_total", `webhook="app"`); counted != 3 {
		t.Errorf("the metric counts %v", counted)
	}
	if printed := status(t, sluice); !strings.Contains(printed, "WEBHOOK BACKLOG OLDEST GIVEN UP STATE app 5") || !strings.Contains(printed, "(HTTP 500)") {
		t.Errorf("sluice status printed: %s", printed)
	}

	sluice.Stop()
	receiver.Answer(nil)
	sluice.Restart()
	if status := awaitEmpty(t, client, "app"); status.GivenUp != 3 {
		t.Errorf("after a restart status has %+v", status)
	}
	wantSubjects(t, receiver.Accepted(), newest...)
}

// status is what `sluice status` prints, with single spaces.
func status(t *testing.T, sluice *testbed.Sluice) string {
	command := testbed.Start(t, []string{fmt.Sprint("SLUICE_URL=", sluice.URL)}, testbed.Binary(t), "status")
	command.ExitCode()
	return strings.Join(strings.Fields(command.Logs()), " ")
}
