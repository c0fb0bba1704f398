package batches

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/openai/openai-go/v3"
	"github.com/openai/openai-go/v3/option"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestABatchOutlivesAKill(t *testing.T) {
	t.Parallel()
	const count, slots = 3000, 16
	provider, halfway := testbed.NewProvider(t), make(chan struct{})
	var calls atomic.Int64
	provider.Handle(func(call *testbed.Call) {
		if calls.Add(1) == count/2 {
			close(halfway) // this call is left open, so the batch cannot end before the kill
			return
		}
		echo(call)
	})
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, fmt.Sprint("concurrency: ", slots))+"jobs: {lease: 3s}")
	client := newSDK(t, sluice)
	batch := client.start(client.upload(lines(count)).ID)
	testbed.Receive(t, "half of the calls", halfway)
	sluice.Restart()

	batch = client.awaitEnd(batch.ID, openai.BatchStatusCompleted, count, 0)
	client.wantEchoes(batch.OutputFileID, count)
	if batch.ErrorFileID != "" || batch.CompletedAt == 0 {
		t.Errorf("got %s", batch.RawJSON())
	}
	if rows := sluice.Client().Usage(count, "priority"); len(rows) != 1 || rows[0].Requests != count || *rows[0].Priority != "low" {
		t.Errorf("the ledger has %+v", rows)
	}
}

func TestLinesThatFailGoToTheErrorFile(t *testing.T) {
	t.Parallel()
	provider, large := testbed.NewProvider(t), strings.Repeat("long ", 200_000)
	provider.Handle(func(call *testbed.Call) {
		switch call.Prompt {
		case "refuse":
			call.Status(http.StatusBadRequest, nil, "{\n  \"error\": {\"message\": \"no\"}\n}")
		case "break":
			call.Reset()
		default:
			echo(call)
		}
	})
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"retry: {max_attempts: 1}")
	client := newSDK(t, sluice)
	file := client.upload(line("refused", "refuse") + line("large", large, `"sluice":{"tenant":"acme","feature":"eval"}`) +
		line("broken", "break") + `{"custom_id":"no model","body":{}}`)
	batch := client.awaitEnd(client.start(file.ID, option.WithHeader(api.HeaderPriority, "high")).ID, openai.BatchStatusCompleted, 1, 3)

	if output := client.results(batch.OutputFileID); len(output) != 1 || !strings.Contains(string(output[0].Response.Body), large) {
		t.Errorf("the large answer is not whole in %d results", len(output))
	}
	failures := client.results(batch.ErrorFileID)
	if len(failures) != 3 || failures[0].Response.StatusCode != http.StatusBadRequest || string(failures[0].Response.Body) != `{"error":{"message":"no"}}` {
		t.Fatalf("got %+v", failures)
	}
	if failures[1].CustomID != "broken" || failures[1].Response != nil || failures[1].Error == nil || !strings.Contains(failures[2].Error.Message, "model") {
		t.Errorf("got %+v and %+v", failures[1].Error, failures[2].Error)
	}
	jobs := testbed.Decode[api.JobList](sluice.Client().Get("/v1/jobs?tenant=acme"), http.StatusOK).Data
	if len(jobs) != 1 || jobs[0].Feature != "eval" || jobs[0].Priority != "high" || jobs[0].BatchID != batch.ID {
		t.Errorf("the line's job is %+v", jobs)
	}
}

func TestAFileWithMistakesRunsNoLine(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "")+"keys: [{key: acme-key-0123456789, tenant: acme}]")
	client := newSDK(t, sluice, option.WithAPIKey("acme-key-0123456789"))
	batch := client.start(client.upload(lines(1200) + "\r\n{broken\r\n" + line("n7", "again") + line("x", "hi", `"sluice":{"tenant":"other"}`)).ID)
	var got []string
	for _, mistake := range client.awaitEnd(batch.ID, openai.BatchStatusFailed, 0, 0).Errors.Data {
		got = append(got, fmt.Sprint(mistake.Line, " ", mistake.Code))
	}
	if want := "[1202 invalid_json_line 1203 duplicate_custom_id 1204 tenant_forbidden]"; fmt.Sprint(got) != want || len(provider.Seen()) > 0 {
		t.Errorf("got %v and %d calls, want %s and none", got, len(provider.Seen()), want)
	}
}

func TestAStoppedBatchKeepsWhatWasDoneAndAccountsForTheRest(t *testing.T) {
	t.Parallel()
	for status, code := range map[openai.BatchStatus]string{openai.BatchStatusCancelled: "batch_cancelled", openai.BatchStatusExpired: "batch_expired"} {
		t.Run(code, func(t *testing.T) {
			t.Parallel()
			const count = 1100
			provider := testbed.NewProvider(t)
			client := newSDK(t, testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"jobs: {max_queued: 20}"))
			life := map[string]string{"batch_cancelled": "3600", "batch_expired": "8"}[code]
			batch := client.start(client.upload(lines(count)).ID, option.WithHeader(api.HeaderExpiresIn, life))
			echo(provider.Next())
			echo(provider.Next())
			running := provider.Next()
			if status == openai.BatchStatusCancelled {
				if cancelling, err := client.Batches.Cancel(t.Context(), batch.ID); err != nil || cancelling.Status != openai.BatchStatusCancelling {
					t.Fatalf("got %+v, %v", cancelling, err)
				}
			}
			batch = client.awaitEnd(batch.ID, status, 2, count-2)
			testbed.Receive(t, "the end of the running call", running.Done)
			client.wantEchoes(batch.OutputFileID, 2)
			for i, result := range client.results(batch.ErrorFileID) {
				if result.CustomID != fmt.Sprint("n", i+2) || result.Error.Code != code {
					t.Fatalf("failure %d is %s: %+v", i, result.CustomID, result.Error)
				}
			}
			if calls := len(provider.Seen()); calls != 3 {
				t.Errorf("the provider got %d calls, want 3", calls)
			}
		})
	}
}

func TestABatchWaitsForRoomAndOutlastsItsJobsAndItsFile(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1")+"jobs: {max_queued: 3, retention: 1s}")
	client := newSDK(t, sluice)
	file := client.upload(lines(8))
	batch := client.start(file.ID)
	_, err := client.Files.Delete(t.Context(), file.ID)
	testbed.Check(t, "delete the file", err)

	echo(provider.Next())
	second := provider.Next()
	client.await(batch.ID, "the first line's count", func(b *openai.Batch) bool { return b.RequestCounts.Completed == 1 })
	testbed.Eventually(t, "the first job's removal", func() bool {
		return sluice.Client().Get("/v1/jobs?status=succeeded").Get("data.#").Int() == 0
	})
	provider.Handle(echo)
	echo(second)
	client.wantEchoes(client.awaitEnd(batch.ID, openai.BatchStatusCompleted, 8, 0).OutputFileID, 8)
}

func TestAnUrgentCallGoesAheadOfABatch(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"))
	client := newSDK(t, sluice)
	client.start(client.upload(lines(50)).ID)
	running := provider.Next()
	urgent := sluice.Client().Priority("urgent").BeginChat("now")
	testbed.Eventually(t, "all to be queued", func() bool { return sluice.Client().Depth() == 50 })
	echo(running)
	echo(provider.Next())
	if got := urgent.Reply().Text(); got != "re: now" {
		t.Errorf("got %q", got)
	}
}

func TestCreatingABatchAgainWithItsKeyGivesTheSameOne(t *testing.T) {
	t.Parallel()
	sluice := testbed.Serve(t, testbed.OneProvider(testbed.NewProvider(t).URL, ""))
	client, key := newSDK(t, sluice), option.WithHeader(api.HeaderIdempotencyKey, "run-1")
	file := client.upload(lines(1))
	if first, again := client.start(file.ID, key), client.start(file.ID, key); first.ID != again.ID {
		t.Errorf("got %s, then %s", first.ID, again.ID)
	}
	other := api.BatchRequest{InputFileID: client.upload(lines(2)).ID, Endpoint: testbed.ChatPath}
	sluice.Client().With(api.HeaderIdempotencyKey, "run-1").Post("/v1/batches", other).Want(http.StatusUnprocessableEntity)
}
