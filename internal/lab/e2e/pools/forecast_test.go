package pools

import (
	"fmt"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// wantForecast waits for a job's position, and for its start to be so far off. Zero means that it has none.
func (r *rig) wantForecast(id string, position int, wait time.Duration) {
	r.t.Helper()
	var job api.Job
	defer func() { r.t.Logf("the job is at %d, and starts at %v", job.QueuePosition, job.EstimatedStart) }()
	testbed.Eventually(r.t, fmt.Sprintf("position %d, and a start in %v", position, wait), func() bool {
		job = r.Job(id)
		if job.EstimatedStart == nil {
			return job.QueuePosition == position && wait == 0
		}
		return job.QueuePosition == position && (time.Until(*job.EstimatedStart)-wait).Abs() < 2*time.Second
	})
}

// With no call ended, a slot is taken to start a job every 5 s.
func TestAForecastCountsEveryBranchAndEveryMemberThatTakesWork(t *testing.T) {
	r := start(t, "concurrency: 1", "pools: {fleet: {affinity_wait: 1ms, members: [{provider: a}, {provider: b}, {provider: c}, {provider: backup, overflow_after: 1h}]}}\n"+onlyThePool)
	for range 3 {
		r.Submit("fills a member")
	}
	_, _, _ = r.a.Next(), r.b.Next(), r.c.Next()
	var ids []string
	for i := range 24 {
		ids = append(ids, r.Submit("waits", fmt.Sprintf(`"prompt_cache_key": "%d"`, i)).ID)
	}
	for i, id := range ids {
		r.wantForecast(id, i+1, time.Duration(i+1)*5*time.Second/3)
	}
	// A second tenant takes turns with the first, in however many branches that has jobs.
	r.Tenant("other").Submit("first")
	r.wantForecast(r.Tenant("other").Submit("second").ID, 4, 4*5*time.Second/3)

	last := ids[23]
	r.Pause(api.Pause{Provider: "a"})
	r.wantForecast(last, 26, 26*5*time.Second/2)
	r.Pause(api.Pause{Provider: "@fleet"})
	r.wantForecast(last, 26, 0)
}

func TestAnOverflowMemberCountsOnceTheJobHasWaitedForIt(t *testing.T) {
	r := start(t, "rpm: 1", "pools: {fleet: {members: [{provider: a}, {provider: b, overflow_after: 120s}]}}\n"+onlyThePool)
	r.Submit("uses this minute up")
	r.a.Next()
	var last api.Job
	for range 6 {
		last = r.Submit("waits")
	}
	r.wantForecast(last.ID, 6, 240*time.Second) // two jobs in the first two minutes, and then two a minute
}

func TestAJobInAMembersOwnBranchStartsAtThatMembersRate(t *testing.T) {
	r := start(t, "concurrency: 1", threeMembers+onlyThePool)
	r.Pause(api.Pause{Provider: "a"})
	r.Pause(api.Pause{Provider: "b"})
	r.Submit("fills a member")
	r.c.Next()
	r.Resume(api.Pause{})
	handle(fail, r.a, r.b)
	failed := r.Submit("fails at a and b, and waits for c")
	r.wantForecast(failed.ID, 1, 5*time.Second)
}
