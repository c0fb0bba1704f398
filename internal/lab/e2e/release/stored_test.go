package release

import (
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/fixture"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestDataThatAReleaseStoredOpensWholeAndItsWorkIsFinished(t *testing.T) {
	t.Parallel()
	paths, _ := filepath.Glob("testdata/*.zip")
	if len(paths) == 0 {
		t.Fatal("there is no fixture")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			t.Parallel()
			stored, provider := fixture.Open(t, path), testbed.NewProvider(t)
			provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })

			// With an edge alone nothing moves, so all must read as the release left it.
			edge := stored.Serve(t, provider, "edge")
			admin := edge.Client().Key(fixture.AdminKey)
			wantReleasedReplies(t, admin, stored.Replies)
			wantKeys(t, edge.Client(), stored)
			booked := admin.Usage(1)[0].Requests
			edge.Stop()

			sluice := stored.Serve(t, provider, "edge,worker,recorder")
			admin = sluice.Client().Key(fixture.AdminKey)
			finishRunningWork(t, admin, stored)
			wantControls(t, admin, stored)
			finishWaitingWork(t, admin, stored)
			wantCalledOnce(t, provider, []string{
				"running", "running line", "queued", fixture.LargeText + "prompt", "stored and new", "failed",
			})
			ended := wantFeed(t, admin, stored)
			testbed.AwaitEmpty(t, testbed.JetStream(t, sluice.NATSURL), "SLUICE_QUEUE")
			wantLedger(t, admin, booked+ended)
		})
	}
}

func wantReleasedReplies(t *testing.T, admin *testbed.Client, replies map[string]fixture.Reply) {
	for path, want := range replies {
		got := string(admin.Get(path).Want(want.Status).Body)
		if gjson.Valid(want.Body) {
			wantFields(t, path+" ", gjson.Parse(want.Body), gjson.Parse(got))
		} else if got != want.Body {
			t.Errorf("%s gives %.200q, and the release gave %.200q", path, got, want.Body)
		}
	}
}

// forecasts are the fields of a job that are worked out anew for each reply.
var forecasts = []string{"queue_position", "estimated_start"}

// wantFields checks that a value has all that the release gave. An object may have gained fields.
func wantFields(t *testing.T, at string, want, got gjson.Result) {
	switch {
	case want.IsObject():
		fields := got.Map()
		for name, value := range want.Map() {
			if !slices.Contains(forecasts, name) {
				wantFields(t, at+"."+name, value, fields[name])
			}
		}
	case want.IsArray() && got.IsArray() && len(want.Array()) == len(got.Array()):
		for i, value := range want.Array() {
			wantFields(t, at+"[]", value, got.Array()[i])
		}
	case !got.Exists() || got.Type != want.Type || got.String() != want.String():
		t.Errorf("%s is %.200s, and the release gave %.200s", at, got.Raw, want.Raw)
	}
}

func wantKeys(t *testing.T, anybody *testbed.Client, stored *fixture.Fixture) {
	job, acme := stored.Jobs["succeeded"], anybody.Key(stored.Key)
	anybody.Key(job.Token).Job(job.ID)
	anybody.Key(stored.RevokedKey).Get("/v1/jobs/" + job.ID).Want(http.StatusUnauthorized)
	acme.Get("/v1/jobs/" + stored.Jobs["queued"].ID).Want(http.StatusNotFound) // another tenant's
	acme.Priority("urgent").Chat("above the key's priority").Want(http.StatusForbidden)

	again := acme.With(api.HeaderIdempotencyKey, "once")
	if id := again.Submit("succeeded").ID; id != job.ID {
		t.Errorf("the idempotency key gives %s, want %s", id, job.ID)
	}
	again.Chat("another body").Want(http.StatusUnprocessableEntity)
}

func finishRunningWork(t *testing.T, admin *testbed.Client, stored *fixture.Fixture) {
	wantAnswer(t, admin, stored.Jobs["running"].ID, "running")
	for _, name := range []string{"overdue", "waited too long"} {
		if status := admin.Wait(stored.Jobs[name].ID).Status; status != api.Expired {
			t.Errorf("the job %q is %s, although its deadline has passed", name, status)
		}
	}
	batch := admin.WaitForBatch(stored.Batch)
	if batch.Status != api.BatchCompleted || batch.OutputFileID == nil {
		t.Fatalf("the batch ended as %+v", batch)
	}
	var answers []string
	for line := range strings.Lines(string(admin.Get("/v1/files/" + *batch.OutputFileID + "/content").Want(http.StatusOK).Body)) {
		answers = append(answers, gjson.Get(line, "custom_id").Str+": "+gjson.Get(line, "response.body.choices.0.message.content").Str)
	}
	if want := []string{"ended line: ended line", "running line: running line"}; !slices.Equal(answers, want) {
		t.Errorf("the batch's output is %q, want %q", answers, want)
	}
}

func wantControls(t *testing.T, admin *testbed.Client, stored *fixture.Fixture) {
	status := admin.Status()
	if !slices.Equal(status.Pauses, []api.Pause{{Tenant: "paused"}}) {
		t.Errorf("the pauses are %+v", status.Pauses)
	}
	if job := admin.Job(stored.Jobs["queued"].ID); job.Status != api.Queued {
		t.Errorf("the paused tenant's job is %s", job.Status)
	}
	if len(status.Quotas) != 1 || status.Quotas[0].Limits.Concurrency != 7 || status.Quotas[0].Sources["concurrency"] != "override" {
		t.Errorf("the limit that was set at run time is not in %+v", status.Quotas)
	}
	if plan := admin.Get("/v1/tenants/acme").Get("plan").Str; plan != "pro" {
		t.Errorf("the tenant's plan is %q", plan)
	}
}

func finishWaitingWork(t *testing.T, admin *testbed.Client, stored *fixture.Fixture) {
	admin.Resume(api.Pause{Tenant: "paused"})
	wantAnswer(t, admin, stored.Jobs["queued"].ID, "queued")
	wantAnswer(t, admin, stored.Jobs["large prompt"].ID, fixture.LargeText+"prompt")

	admin.Do(http.MethodPut, "/v1/jobs/"+stored.Jobs["waiting"].ID+"/inputs/second", "new").Want(http.StatusOK)
	wantAnswer(t, admin, stored.Jobs["waiting"].ID, "stored and new")

	retried := testbed.Decode[api.Job](admin.Post("/v1/jobs/"+stored.Jobs["failed"].ID+"/retry", nil), http.StatusAccepted)
	wantAnswer(t, admin, retried.ID, "failed")
	stored.Jobs["retried"] = retried
}

// wantFeed checks that the release's cursor gives each job that ended after it once, and counts them.
func wantFeed(t *testing.T, admin *testbed.Client, stored *fixture.Fixture) int64 {
	want := []string{stored.Batch, stored.Batch}
	for _, name := range []string{"unbooked", "running", "overdue", "waited too long", "queued", "large prompt", "waiting", "retried"} {
		want = append(want, stored.Jobs[name].ID)
	}
	var got []string
	for _, job := range testbed.Decode[api.Events](admin.Get("/v1/events?after="+stored.Cursor), http.StatusOK).Data {
		if job.BatchID != "" {
			job.ID = job.BatchID
		}
		got = append(got, job.ID)
	}
	slices.Sort(want)
	slices.Sort(got)
	if !slices.Equal(got, want) {
		t.Errorf("the feed goes on with\n%q, want\n%q", got, want)
	}
	return int64(len(want))
}

func wantLedger(t *testing.T, admin *testbed.Client, requests int64) {
	if got := admin.Usage(int(requests))[0].Requests; got != requests {
		t.Errorf("the ledger has %d requests, want %d", got, requests)
	}
	// A budget counts the calls that were under way when the release stopped, and a report's tokens do not.
	var lost int64
	for _, tokens := range admin.Get("/v1/calls?tenant=acme").Want(http.StatusOK).Get("data.#.steps.#.input_tokens|@flatten").Array() {
		lost += tokens.Int()
	}
	// The stored totals count only in the month in which the fixture was written, as the ledger's rows do.
	testbed.Eventually(t, "the tenant's monthly total to agree with the ledger", func() bool {
		month := admin.Get("/v1/usage?tenant=acme&from=" + time.Now().UTC().Format("2006-01") + "-01").Want(http.StatusOK).Get("data.0")
		tenant := testbed.Decode[api.Tenant](admin.Get("/v1/tenants/acme"), http.StatusOK)
		return tenant.Spent.MonthlyTokens == month.Get("input_tokens").Int()+month.Get("output_tokens").Int()+lost
	})
}
