package cli

import (
	"encoding/json"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func jobIDs(list api.JobList) (ids []string) {
	for _, job := range list.Data {
		ids = append(ids, job.ID)
	}
	return ids
}

func TestOneJobFromFailureToErasure(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, sluice := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))
	client := sluice.Client()
	job := client.SubmitJob(api.Submission{
		URL: "/v1/chat/completions", Body: client.ChatBody("hello"), Metadata: json.RawMessage("{\"note\":\"\u009b2J\"}"),
	})
	call := provider.Next()
	wantText(t, sh.ok("jobs", "get", job.ID), "Route /v1/chat/completions", `\u009b2J`)
	sh.begin("jobs", "result", job.ID).fails("has not ended")
	sh.begin("jobs", "wait", job.ID, "--timeout", "50ms").fails("has not reached AI_READY")

	wait := sh.begin("jobs", "wait", job.ID)
	call.Status(http.StatusBadRequest, nil, `{"error": {"message": "no such tool"}}`)
	wait.fails("ended as failed")
	sh.begin("jobs", "result", job.ID).fails("no such tool")

	again := asJSON[api.Job](sh, "jobs", "retry", job.ID)
	provider.Next().Reply("second time")
	wantText(t, sh.ok("jobs", "wait", again.ID), "Status succeeded", "Retry of "+job.ID)
	wantText(t, sh.ok("jobs", "result", again.ID), "second time")

	wantText(t, sh.ok("jobs", "erase", again.ID), "Erased")
	client.Result(again.ID).Want(http.StatusGone)
	sh.begin("jobs", "get", "../keys").fails("not_found")
}

func TestListingFiltersAndPages(t *testing.T) {
	sh, sluice := serve(t, simulated(t))
	sh.ok("pause")
	var newestFirst []string
	for range 105 {
		newestFirst = slices.Insert(newestFirst, 0, sluice.Client().Tenant("bulk").Submit("hello").ID)
	}
	odd := sluice.Client().Tenant("a&b=c \u009b").Priority("high").With(api.HeaderFeature, "=1+1").Submit("hello")

	if got := jobIDs(asJSON[api.JobList](sh, "jobs", "--tenant", "bulk", "--limit", "0")); !slices.Equal(got, newestFirst) {
		t.Errorf("listed %q, want %q", got, newestFirst)
	}
	first := asJSON[api.JobList](sh, "jobs", "list", "--tenant", "bulk", "--limit", "102")
	rest := asJSON[api.JobList](sh, "jobs", "list", "--tenant", "bulk", "--after", first.LastID)
	if !first.HasMore || rest.HasMore || !slices.Equal(jobIDs(rest), newestFirst[102:]) {
		t.Errorf("after %d jobs came %+v", len(first.Data), rest)
	}

	for _, filter := range []string{"--tenant=" + odd.Tenant, "--feature==1+1", "--priority=high"} {
		table := sh.ok("jobs", filter)
		wantText(t, table, odd.ID+" queued", `a&b=c \u009b =1+1 high`)
		if len(lines(table)) != 2 {
			t.Errorf("%q listed:\n%s", filter, table)
		}
	}
	for _, filter := range []string{"--status=failed", "--provider=other", "--created-after=2200-01-01", "--created-before=2001-01-01"} {
		wantText(t, sh.ok("jobs", filter), "No jobs match")
	}
	sh.begin("jobs", "--status", "lost").fails("status")
}

func TestCancelAndRetryInBulk(t *testing.T) {
	provider := testbed.NewProvider(t)
	sh, sluice := serve(t, testbed.OneProvider(provider.URL, "rpm: 60000"))
	client := sluice.Client()
	failed := client.Submit("hello")
	provider.Next().Status(http.StatusBadRequest, nil, "{}")
	client.Wait(failed.ID)
	sh.ok("pause")
	var ids []string
	for tenant := range strings.FieldsSeq("a a b c") {
		ids = append(ids, client.Tenant(tenant).Submit("hello").ID)
	}

	wantText(t, sh.ok("jobs", "cancel", "--tenant", "a", "--dry-run"), "Would cancel 2 jobs.")
	if status := client.Job(ids[0]).Status; status != api.Queued {
		t.Errorf("a dry run left a job %s", status)
	}
	wantText(t, sh.ok("jobs", "cancel", "--tenant", "a"), "Cancelled 2 jobs.")
	wantText(t, sh.ok("jobs", "cancel", ids[2]), "Status cancelled")
	wantText(t, sh.ok("jobs", "cancel", "--all"), "Cancelled 1 job.")
	wantText(t, sh.ok("jobs", "retry", "--status", "failed"), "Retried 1 job.")
	if queued := asJSON[api.JobList](sh, "jobs", "--status", "queued").Data; len(queued) != 1 || queued[0].RetryOf != failed.ID {
		t.Errorf("queued: %+v", queued)
	}
}
