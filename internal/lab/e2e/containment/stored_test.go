package containment

import (
	"bytes"
	"fmt"
	"io"
	"mime/multipart"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natscluster"
)

const cappedPlan = "plans: {capped: {max_stored: 4MiB}}\ndefault_plan: capped\n"

func serveEchoing(t *testing.T, config string, options ...testbed.Option) *testbed.Sluice {
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
	return testbed.Serve(t, testbed.OneProvider(provider.URL, "")+config, options...)
}

// fileForm returns a form with a batch file of one line, and a client that can post it.
func fileForm(client *testbed.Client, size int) (*testbed.Client, *bytes.Buffer) {
	body := new(bytes.Buffer)
	form := multipart.NewWriter(body)
	_ = form.WriteField("purpose", api.PurposeBatch) // a buffer takes every write
	file, _ := form.CreateFormFile("file", "in.jsonl")
	fmt.Fprintf(file, `{"custom_id": "a", "body": %s}`, client.ChatBody(strings.Repeat("x", size)))
	_ = form.Close()
	return client.With("Content-Type", form.FormDataContentType()), body
}

func uploadFile(client *testbed.Client, size int) testbed.Reply {
	client, form := fileForm(client, size)
	return client.Post("/v1/files", form)
}

func submitSized(client *testbed.Client, size int) testbed.Reply {
	return client.Post("/v1/jobs", api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(strings.Repeat("x", size))})
}

func wantRefusal(t *testing.T, reply testbed.Reply, code api.Code, words string) {
	t.Helper()
	if reply.Status != code.Status || reply.ErrorCode() != code.Name || !strings.Contains(string(reply.Body), words) {
		t.Errorf("got %d %.300s, want %s with %q", reply.Status, reply.Body, code.Name, words)
	}
}

// awaitStored waits until an edge counts that many KiB for a tenant, with a little more for ids and labels.
func awaitStored(t *testing.T, client *testbed.Client, tenant string, kib int64) {
	t.Helper()
	testbed.Eventually(t, fmt.Sprintf("%s to have %d KiB stored", tenant, kib), func() bool {
		stored := client.Get("/v1/tenants/" + tenant).Get("stored_bytes")
		return stored.Exists() && stored.Int() >= kib<<10 && stored.Int() < (kib+16)<<10
	})
}

func TestATenantPastItsBudgetCannotUpload(t *testing.T) {
	t.Parallel()
	client := serveEchoing(t, "plans: {free: {budget: {daily_tokens: 1}}}\ndefault_plan: free\n").Client()
	uploadFile(client, 100).Want(http.StatusOK)
	testbed.Eventually(t, "the budget to be spent", func() bool { return client.Chat("hello").Status == http.StatusPaymentRequired })
	wantRefusal(t, uploadFile(client, 100), api.OverBudget, "daily_tokens")
	uploadFile(client.Tenant("other"), 100).Want(http.StatusOK)
}

func TestAPlansCapHoldsForEveryKindOfWriteOnEveryEdge(t *testing.T) {
	t.Parallel()
	sluice := serveEchoing(t, cappedPlan)
	first, second := sluice.Client().Tenant("greedy"), sluice.Join("edge").Client().Tenant("greedy")
	waiting := first.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: first.ChatBody("{{a}}"), Inputs: []string{"a"}})
	file := uploadFile(first, 4000<<10).Want(http.StatusOK).Get("id").String()
	const over = 120 << 10
	wantRefusal(t, uploadFile(first, over), api.TenantStorageFull, "Delete files")

	awaitStored(t, second, "greedy", 4000)
	unsized, form := fileForm(second, over)
	for _, reply := range []testbed.Reply{
		uploadFile(second, over),
		unsized.Post("/v1/files", io.MultiReader(form)),
		submitSized(second, over),
		second.With(api.HeaderIdempotencyKey, "key").Chat(strings.Repeat("x", over)),
		second.Do(http.MethodPut, "/v1/jobs/"+waiting.ID+"/inputs/a", strings.Repeat("x", over)),
		second.Post("/v1/batches", api.BatchRequest{InputFileID: file, Endpoint: testbed.ChatPath}),
	} {
		wantRefusal(t, reply, api.TenantStorageFull, "max_stored")
	}
	second.Chat(strings.Repeat("x", over)).Want(http.StatusOK) // a held call keeps nothing
	uploadFile(second.Tenant("quiet"), over).Want(http.StatusOK)
	if largest := second.Status().Storage.Largest; len(largest) == 0 || largest[0].Tenant != "greedy" {
		t.Errorf("status names %v as the largest", largest)
	}

	first.Do(http.MethodDelete, "/v1/files/"+file, nil).Want(http.StatusOK)
	awaitStored(t, second, "greedy", 0)
	second.With(api.HeaderIdempotencyKey, "key").Chat("the refusal did not use up the key").Want(http.StatusOK)
	uploadFile(second, 3<<20).Want(http.StatusOK)
}

func TestUploadsAtTheSameTimeStayWithinTheCap(t *testing.T) {
	t.Parallel()
	client := serveEchoing(t, cappedPlan).Client()
	var uploads sync.WaitGroup
	var accepted atomic.Int64
	for range 40 {
		uploads.Go(func() {
			client, form := fileForm(client, 200<<10)
			if reply, err := client.Try(t.Context(), http.MethodPost, "/v1/files", form); err == nil && reply.Status == http.StatusOK {
				accepted.Add(200 << 10)
			}
		})
	}
	uploads.Wait()
	if bytes := accepted.Load(); bytes == 0 || bytes > 4<<20 {
		t.Errorf("%d bytes were accepted under a cap of 4 MiB", bytes)
	}
}

func TestTheCountHasWhatWasStoredBeforeAndFollowsEachRemoval(t *testing.T) {
	t.Parallel()
	uncapped := serveEchoing(t, "")
	before := uncapped.Client().Tenant("acme")
	small, large := before.Submit(strings.Repeat("x", 100<<10)), before.Submit(strings.Repeat("x", 600<<10))
	before.Wait(small.ID)
	before.Wait(large.ID)
	if stored := before.Get("/v1/tenants/acme").Get("stored_bytes"); stored.Exists() {
		t.Errorf("without a cap, an edge has counted %s bytes", stored)
	}

	edge := serveEchoing(t, cappedPlan, testbed.Roles("edge"), testbed.NATS(uncapped.NATSURL))
	client := edge.Client().Tenant("acme")
	awaitStored(t, client, "acme", 2*(100+600)) // prompts and answers
	before.Do(http.MethodDelete, "/v1/jobs/"+large.ID, nil).Want(http.StatusOK)
	awaitStored(t, client, "acme", 2*100)

	before.Pause(api.Pause{})
	batch := client.StartBatch(strings.Repeat("x", 10), strings.Repeat("y", 20))
	client.Submit(strings.Repeat("x", 50<<10))
	job := client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{a}}"), Inputs: []string{"a"}})
	client.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/a", strings.Repeat("x", 30<<10)).Want(http.StatusOK)
	awaitStored(t, client, "acme", 2*(100+50+30)) // a queued job's prompt is in its record and in the queue
	before.Resume(api.Pause{})
	client.WaitForBatch(batch.ID)

	uncapped.Reconfigure(testbed.OneProvider(testbed.NewProvider(t).URL, "") + "jobs: {retention: 1s}\n")
	client.Wait(job.ID)
	uncapped.Stop()
	uncapped.Restart()
	awaitStored(t, client, "acme", 0)
}

func TestAnOpenBatchCountsUntilItEnds(t *testing.T) {
	t.Parallel()
	sluice := serveEchoing(t, cappedPlan, testbed.Roles("edge"))
	client := sluice.Client().Tenant("acme")
	file := uploadFile(client, 1<<20).Want(http.StatusOK).Get("id").String()
	batch := client.Post("/v1/batches", api.BatchRequest{InputFileID: file, Endpoint: testbed.ChatPath}).Want(http.StatusOK).Get("id").String()
	awaitStored(t, client, "acme", 2<<10) // the file, and the batch's copy
	client.Do(http.MethodDelete, "/v1/files/"+file, nil).Want(http.StatusOK)
	awaitStored(t, client, "acme", 1<<10)

	sluice.Join("worker")
	if ended := client.WaitForBatch(batch); ended.Counts.Completed != 1 {
		t.Fatalf("the batch ended as %+v", ended)
	}
	awaitStored(t, client, "acme", 3<<10) // its job's prompt and answer, and the output file
}

func TestATenantThatFillsStorageLeavesTheNextOneRoom(t *testing.T) {
	t.Parallel()
	const account = "accounts {SLUICE {jetstream {max_file: 40MB}, users: [{user: sluice, password: sluice}]}}\nno_auth_user: sluice"
	server := natscluster.Start(t, natscluster.Options{Nodes: 1, Config: account})
	sluice := serveEchoing(t, "usage: {max_buffer: 1MiB}\n", testbed.NATS(server.URL()))
	greedy, quiet := sluice.Client().Tenant("greedy"), sluice.Client().Tenant("quiet")

	// Of the 40 MiB, 8 are the reserve and 4 are kept for others. A refusal counts once the guard has seen all.
	const size = 200 << 10
	stored := int64(0)
	testbed.Eventually(t, "the tenant to be stopped", func() bool {
		storage, before := sluice.Client().Status().Storage, stored
		for uploadFile(greedy, size).Status == http.StatusOK {
			stored += size
		}
		return stored == before && storage.SizeBytes-storage.FreeBytes >= stored
	})
	if stored < 27<<20 || stored > 29<<20 {
		t.Errorf("a lone tenant could store %d bytes, want about 28 MiB", stored)
	}
	wantRefusal(t, uploadFile(greedy, size), api.StorageFull, "its share")

	uploadFile(quiet, 1<<20).Want(http.StatusOK)
	if job := quiet.Submit("hello"); quiet.Wait(job.ID).Status != api.Succeeded {
		t.Error("the quiet tenant's job did not succeed")
	}
	quiet.Chat("hello").Want(http.StatusOK)
	wantRefusal(t, submitSized(greedy, 10), api.StorageFull, "its share")
}
