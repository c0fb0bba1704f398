package pools

import (
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func (r *rig) wantListed(query string, want ...api.Job) {
	r.t.Helper()
	got := testbed.Decode[api.JobList](r.Get("/v1/jobs?"+query), http.StatusOK).Data
	if !slices.EqualFunc(got, want, func(a, b api.Job) bool { return a.ID == b.ID }) {
		r.t.Errorf("%s lists %+v, want %d jobs", query, got, len(want))
	}
}

func (r *rig) wantMatched(action string, want int64) {
	r.t.Helper()
	if got := r.Post("/v1/jobs/"+action, nil).Want(http.StatusOK).Get("matched").Int(); got != want {
		r.t.Errorf("%s matched %d jobs, want %d", action, got, want)
	}
}

const oneMemberAndDirect = "pools: {fleet: {members: [{provider: a}]}}\nmodels: {direct: [{provider: a}], other: [{provider: b}], '*': [{pool: fleet}]}"

func TestAFilterFindsAJobByItsPoolAndByItsMember(t *testing.T) {
	r := start(t, "concurrency: 1", oneMemberAndDirect)
	refused := func(client *testbed.Client) api.Job {
		job := client.Submit("refused")
		r.a.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "no"}}`)
		r.Wait(job.ID)
		return job
	}
	failed, direct := refused(r.Client), refused(r.Model("direct"))
	running := r.Submit("runs")
	r.a.Next()
	queued := r.Submit("waits")

	r.wantListed("provider=@fleet", queued, running, failed)
	r.wantListed("provider=@fleet&status=running", running)
	r.wantListed("provider=@fleet&status=failed", failed)
	r.wantListed("provider=a", running, direct, failed)
	r.wantListed("provider=@other")

	r.Pause(api.Pause{}) // or the queued job could start in the slot of the one that is cancelled first
	r.wantMatched("cancel?provider=@fleet", 2)
	r.Resume(api.Pause{})
	r.wantMatched("retry?provider=@fleet&status=cancelled&dry_run=true", 2)
	r.wantMatched("retry?provider=@fleet", 1)
	if call := r.a.Next(); call.Prompt != "refused" || call.Model == "direct" {
		t.Errorf("the retry is %q for %s", call.Prompt, call.Model)
	}
}

// After a few hundred jobs that do not match, or fewer with long prompts,
// a search turns to the queue and to the workers' heartbeats.
func TestAPoolsUnfinishedJobsAreFoundBehindManyOthers(t *testing.T) {
	r := start(t, "concurrency: 1", oneMemberAndDirect)
	running := r.Submit("runs")
	r.a.Next()
	queued := r.Submit("waits")
	r.b.Handle(answer)
	var last api.Job
	for range 40 {
		last = r.Model("other").Submit(strings.Repeat("newer ", 12000))
	}
	r.Wait(last.ID)
	r.wantListed("status=running", running)
	r.wantListed("status=running&provider=@fleet", running)
	r.wantListed("status=queued&provider=@fleet", queued)
}
