package providers

import (
	"net/http"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestBackupGetsItsOwnKeyAndModelEveryTime(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.main.Handle(unavailable)
		r.backup.Handle(answerWith("saved"))
		for range 2 {
			want(t, "outcome", ask(r.Client, "hello")(), outcome{Provider: "backup", Attempts: 2, Text: "saved"})
		}
		want(t, "calls to main", len(r.main.Seen()), 2)
		want(t, "calls to backup", len(r.backup.Seen()), 2)
		for _, call := range r.main.Seen() {
			want(t, "main's call", call.Header.Get("Authorization")+" "+call.Model, "Bearer "+mainKey+" gpt")
		}
		for _, call := range r.backup.Seen() {
			want(t, "backup's keys", call.Header.Get("Authorization")+call.Header.Get("X-Api-Key"), backupKey)
			want(t, "backup's call", call.Path+" "+call.Model+" "+call.Prompt, "/v1/messages claude hello")
		}
		want(t, "ledger", r.booked(2, "provider"), "map[backup:2]")
	})
}

func TestReplyHasOnlyTheBackupsHeaders(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle(func(c *testbed.Call) {
		c.Status(http.StatusServiceUnavailable, map[string]string{"Retry-After": "1", "X-Request-Id": "req_main"}, overloaded)
	})
	r.backup.Handle(func(c *testbed.Call) { c.WithHeader("Request-Id", "req_backup").Reply("saved") })
	for _, reply := range []testbed.Reply{r.Chat("whole"), r.StreamChat("streamed").Head()} {
		for name, value := range map[string]string{
			"Retry-After": "", "X-Request-Id": "", "Request-Id": "req_backup", api.HeaderProvider: "backup", api.HeaderModel: "claude",
		} {
			want(t, name, reply.Want(http.StatusOK).Header.Get(name), value)
		}
	}
}

func TestLongCoolDownMovesJobsOn(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.backup.Handle(answerWith("saved"))
		running := ask(r.Client, "running")
		call := r.main.Next()
		queued := ask(r.Client, "queued")
		r.awaitDepth(t, 1)
		call.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "3600"}, overloaded)

		saved := outcome{Provider: "backup", Attempts: 1, Text: "saved"}
		want(t, "the refused job", running(), saved)
		want(t, "the queued job", queued(), saved)
		want(t, "a later job", ask(r.Client, "later")(), saved)
		want(t, "calls to main", len(r.main.Seen()), 1)
	})
}

func TestShortCoolDownIsWaitedOut(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		ended := ask(r.Client, "hello")
		r.main.Next().Status(http.StatusTooManyRequests, map[string]string{"Retry-After-Ms": "100"}, overloaded)
		r.main.Next().Reply("patient")
		want(t, "outcome", ended(), outcome{Provider: "main", Attempts: 1, Text: "patient"})
	})
}

func TestMaxWaitMovesAJobOnOrEndsIt(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.Submit("takes main's slot")
		r.main.Next()
		r.backup.Handle(answerWith("saved"))
		impatient, began := r.With(api.HeaderMaxWait, "2"), time.Now()
		moved, stranded := ask(impatient, "has a backup"), ask(impatient.Model("gpt"), "has none")
		want(t, "with a backup", moved(), outcome{Provider: "backup", Attempts: 1, Text: "saved"})
		want(t, "without", stranded().Code, api.MaxWaitPassed.Name)
		if waited := r.backup.Seen()[0].At.Sub(began); waited < 2*time.Second {
			t.Errorf("it moved on after %s", waited)
		}
		want(t, "calls to main", len(r.main.Seen()), 1)
	})
}

func TestFallbackWaitsInTheBackupsQueue(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.Model("claude").Submit("takes the backup's slot")
		blocker := r.backup.Next()
		ended := ask(r.Client, "hello")
		unavailable(r.main.Next())
		testbed.Eventually(t, "the job to queue at the backup", func() bool {
			depth := 0
			for _, quota := range r.Status().Quotas {
				for _, queue := range quota.Queues {
					if quota.Name == "backup" {
						depth += queue.Depth
					}
				}
			}
			return depth == 1
		})
		want(t, "calls while the slot is taken", len(r.backup.Seen()), 1)
		blocker.Reply("done")
		r.backup.Next().Reply("saved")
		want(t, "outcome", ended(), outcome{Provider: "backup", Attempts: 2, Text: "saved"})
	})
}

func TestPriorityAndHeaderKeepJobsOffTheBackup(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t)
		r.main.Handle(unavailable)
		r.backup.Handle(answerWith("saved"))
		want(t, "urgent", ask(r.Model("thrifty").Priority("urgent"), "hello")().Provider, "backup")
		for name, client := range map[string]*testbed.Client{
			"low": r.Model("thrifty").Priority("low"), "no fallback": r.With(api.HeaderFallback, "none"),
		} {
			got := ask(client, "hello")()
			want(t, name, outcome{Provider: got.Provider, Attempts: got.Attempts, Text: got.Text}, outcome{Provider: "main", Attempts: 3})
		}
		want(t, "calls to backup", len(r.backup.Seen()), 1)
	})
}

func TestSilentProviderTimesOutAndIsPassedOver(t *testing.T) {
	heldAndKept(t, func(t *testing.T, ask asker) {
		r := start(t, "timeouts: {first_byte: 1500ms}")
		r.backup.Handle(answerWith("saved"))
		ended := ask(r.Client, "hello")
		testbed.Receive(t, "the silent call to be closed", r.main.Next().Done)
		got := ended()
		want(t, "outcome", got.Provider+" "+got.Text, "backup saved")
	})
}

func TestTargetsThatCannotMeetARequirementAreSkipped(t *testing.T) {
	t.Parallel()
	r := start(t)
	r.main.Handle(unavailable)
	r.Post("/v1/responses", `{"model":"smart","input":"hello","prompt":{"id":"p"}}`).Want(http.StatusServiceUnavailable)
	r.Chat("hello", `"n":3`).Want(http.StatusServiceUnavailable)
	refusal := r.Model("claude").Chat("hello", `"n":3`).Want(http.StatusBadRequest)
	want(t, "refusal", refusal.ErrorCode()+" "+refusal.Get("error.param").Str, "untranslatable n")
	r.Post("/v1/embeddings", `{"model":"claude","input":"hello"}`).Want(http.StatusBadRequest)
	want(t, "calls to backup", len(r.backup.Seen()), 0)
}

func TestPreviousResponseKeepsACallOnItsFirstTarget(t *testing.T) {
	t.Parallel()
	first, second := testbed.NewProvider(t), testbed.NewProvider(t)
	first.Handle(unavailable)
	second.Handle(answerWith("saved"))
	client := testbed.Serve(t, `
providers: {first: {base_url: "`+first.URL+`"}, second: {base_url: "`+second.URL+`"}}
models: {m: [{provider: first}, {provider: second}]}
retry: {max_attempts: 1}`).Client()
	client.Post("/v1/responses", `{"model":"m","input":"and?","previous_response_id":"resp_1"}`).Want(http.StatusServiceUnavailable)
	want(t, "a fresh conversation", client.Post("/v1/responses", `{"model":"m","input":"hello"}`).Text(), "saved")
	want(t, "calls to the second", len(second.Seen()), 1)
}
