package jobs

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func idsOf(jobs []api.Job) string {
	var ids []string
	for _, job := range jobs {
		ids = append(ids, job.ID)
	}
	return strings.Join(ids, " ")
}

// listed follows a list's pages to the end.
func listed(t *testing.T, client *testbed.Client, query string) (jobs []api.Job) {
	t.Helper()
	for after := ""; len(jobs) < 1000; {
		page := testbed.Decode[api.JobList](client.Get("/v1/jobs?"+query+"&after="+after), http.StatusOK)
		if jobs, after = append(jobs, page.Data...), page.LastID; !page.HasMore {
			return jobs
		}
	}
	t.Fatal("the list has no end")
	return nil
}

func TestListFilters(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	client.Pause(api.Pause{Priority: "low"})
	failed := finished(client.Tenant("a.>"), "fail")
	succeeded := finished(client.With(api.HeaderFeature, "notes"), "hello")
	testbed.Eventually(t, "the next millisecond", func() bool { return time.Since(succeeded.CreatedAt) > time.Millisecond })
	queued := client.Priority("low").Submit("later")
	waiting := withInputs(client, "{{a}}", "a")
	for query, want := range map[string][]api.Job{
		"limit=3":                     {waiting, queued, succeeded, failed},
		"status=failed":               {failed},
		"status=queued":               {queued},
		"status=waiting":              {waiting},
		"status=running":              nil,
		"tenant=a.%3E":                {failed},
		"tenant=a":                    nil,
		"feature=notes":               {succeeded},
		"priority=low":                {queued},
		"provider=other":              nil,
		"provider=main&status=failed": {failed},
		"created_before=2020-01-01":   nil,
		"created_after=" + succeeded.CreatedAt.Format(time.RFC3339Nano): {waiting, queued},
		"created_before=" + queued.CreatedAt.Format(time.RFC3339Nano):   {succeeded, failed},
	} {
		equal(t, query, idsOf(listed(t, client, query)), idsOf(want))
	}
	refused(t, client.Get("/v1/jobs?status=done"), api.InvalidRequest, "status")
	refused(t, client.Get("/v1/jobs?created_after=yesterday"), api.InvalidRequest, "created_after")
	refused(t, client.Get("/v1/jobs?after=nonsense"), api.InvalidCursor, "after")
}

func TestPagesHoldEachJobOnceNewestFirst(t *testing.T) {
	sluice, _ := startEcho(t, "")
	client := sluice.Client()
	var jobs []api.Job
	for i := range 12 {
		jobs = append(jobs, finished(client, fmt.Sprint(i)))
	}
	slices.Reverse(jobs)
	equal(t, "the list", idsOf(listed(t, client, "limit=5")), idsOf(jobs))
	byEnd := idsOf(jobs)

	// Erasing moves a job to the front, and must make no page skip the jobs that it passed.
	for _, i := range []int{9, 2, 5} {
		erased := jobs[i]
		client.Do(http.MethodDelete, "/v1/jobs/"+erased.ID, nil).Want(http.StatusOK)
		jobs = slices.Insert(slices.Delete(jobs, i, i+1), 0, erased)
	}
	for _, query := range []string{"limit=1", "limit=2", "limit=5", "limit=12"} {
		equal(t, query, idsOf(listed(t, client, query)), idsOf(jobs))
		equal(t, query+" by status", idsOf(listed(t, client, query+"&status=succeeded")), byEnd)
	}
}
