package reload

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestQueuedJobsOfARemovedProviderAreRoutedAgainOrFail(t *testing.T) {
	t.Parallel()
	old, added := testbed.NewProvider(t), echoing(t)
	sluice := testbed.Serve(t, fmt.Sprintf(`
providers: {old: {base_url: %q, limits: {concurrency: 1}}}
models: {moved: [{provider: old}], dropped: [{provider: old}]}
`, old.URL+"/v1"))
	moved, dropped := sluice.Client().Model("moved"), sluice.Client().Model("dropped")
	running := dropped.Submit("running")
	call := old.Next()
	movedJob, droppedJob := moved.Submit("kept"), dropped.Submit("kept")
	movedCall, droppedCall := moved.BeginChat("held"), dropped.BeginChat("held")
	testbed.Eventually(t, "four jobs to be queued", func() bool { return moved.Depth() == 4 })

	reload(t, fmt.Sprintf(`
providers: {added: {base_url: %q, limits: {%s}}}
models: {moved: [{provider: added, model: renamed}]}
`, added.URL+"/v1", unlimited), sluice)
	wantMetric(t, moved, `sluice_throttled_total{provider="added"}`, 0)
	if status := moved.Wait(movedJob.ID).Status; status != api.Succeeded {
		t.Fatalf("a job whose model has a new target is %s: %+v", status, moved.Job(movedJob.ID).Error)
	}
	if provider := movedCall.Reply().Want(http.StatusOK).Header.Get(api.HeaderProvider); provider != "added" {
		t.Errorf("a held call names the provider %q", provider)
	}
	if calls := added.Seen(); len(calls) != 2 || calls[0].Model != "renamed" || calls[1].Model != "renamed" {
		t.Errorf("the new provider got %d calls, the first for %q", len(calls), calls[0].Model)
	}

	dropped.Wait(droppedJob.ID)
	if why := dropped.Job(droppedJob.ID).Error; why == nil || why.Code != api.ProviderRemoved.Name || !strings.Contains(why.Message, `"old"`) {
		t.Errorf("a job with no target left ended with %+v", why)
	}
	if code := droppedCall.Reply().Want(http.StatusBadGateway).ErrorCode(); code != api.ProviderRemoved.Name {
		t.Errorf("a held call with no target left ended with %q", code)
	}

	call.Reply("finished")
	dropped.Wait(running.ID)
	if got := dropped.Result(running.ID).Text(); got != "finished" || len(old.Seen()) != 1 {
		t.Errorf("the running job answered %q, after %d calls", got, len(old.Seen()))
	}
}

func TestAJobForAProviderThatOnlyTheEdgeHasYetWaitsForTheWorkersReload(t *testing.T) {
	t.Parallel()
	before := fmt.Sprintf("providers: {main: {base_url: %q, limits: {%s}}}\n", echoing(t).URL+"/v1", unlimited)
	added := echoing(t)
	after := strings.ReplaceAll(testbed.OneProvider(added.URL, unlimited), "main", "added")
	edge := testbed.Serve(t, before, testbed.Roles("edge"))
	worker, client := edge.Join("worker"), edge.Client()
	earlier := client.Submit("earlier")
	client.Wait(earlier.ID)

	reload(t, after, edge)
	job := client.Submit("early")
	// This deadline passes only if the worker has left the queue alone for that long.
	if status := client.Wait(client.With(api.HeaderExpiresIn, "2").Submit("expiring").ID).Status; status != api.Expired {
		t.Fatalf("a job for the new provider is %s before any worker has it", status)
	}
	reload(t, after, worker)
	if status := client.Wait(job.ID).Status; status != api.Succeeded || len(added.Seen()) != 1 {
		t.Errorf("the job is %s, after %d calls to the new provider", status, len(added.Seen()))
	}
}
