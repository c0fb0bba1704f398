package console

import (
	"fmt"
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestCancelAndRetryOneJob(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "")
	client := sluice.Client()
	failed := client.Submit("first")
	provider.Next().Status(http.StatusBadRequest, nil, `{"error": {"message": "not like that"}}`)
	client.Wait(failed.ID)
	running := client.Submit("second")
	call := provider.Next()

	p := open(t, sluice.URL+"/#jobs")
	p.sees("#job-list tr", "running")
	p.keys("j\n")
	p.sees("#job", running.ID)
	p.press("#job", "Cancel job")
	testbed.Receive(t, "the provider's call to be dropped", call.Done)
	p.sees("#job .pill", "cancelled")
	p.press("#job", "Close")

	p.until(fmt.Sprintf("location.hash === '#jobs' && document.activeElement.id === %q", running.ID))
	p.keys("j\n")
	p.sees("#job .notice", "It said: “not like that”")
	p.press("#job", "Retry")
	again := provider.Next()
	if again.Prompt != "first" {
		t.Errorf("the retry's prompt is %q", again.Prompt)
	}
	again.Reply("better now")
	p.sees("#job pre", "better now")
	p.press("#job dd", failed.ID)
	p.sees("#job h1", failed.ID)
	p.press("#job", "Open its retry")
	p.sees("#job pre", "better now")
}

func TestBulkActionsAskFirstAndKeepToTheFilters(t *testing.T) {
	t.Parallel()
	_, sluice := serve(t, "concurrency: 1", "")
	client := sluice.Client()
	client.Pause(api.Pause{})
	spared := client.Tenant("globex").Submit("spared")
	for range 50 {
		client.Tenant("acme").Submit("doomed")
	}

	p := open(t, sluice.URL+"/#jobs")
	p.press("#job-list", "Older")
	p.sees("#"+spared.ID, "")
	p.fill("#job-filters", "tenant", "acme")
	p.until("location.hash === '#jobs?tenant=acme'")
	p.fill("#job-filters", "tenant", "globex")
	p.until("document.querySelectorAll('#job-list tbody tr').length === 1")
	p.eval("history.back()") // with the cursor still in the field
	p.until("document.activeElement.name === 'tenant' && document.activeElement.value === 'acme'")
	p.press("#jobs-view", "Cancel matching")
	p.sees("#confirm", "Cancel 50 jobs?")
	p.press("#confirm", "Back")
	p.press("#jobs-view", "Cancel matching")
	p.sees("#confirm[open]", "with tenant “acme” that were just counted, and none that arrives later. Held calls are not included")
	late := client.Tenant("acme").Submit("late")
	p.press("#confirm", "Cancel 50 jobs")
	p.sees("#toast", "Cancelled 50 jobs.")
	for _, job := range []api.Job{spared, late} {
		if status := client.Job(job.ID).Status; status != api.Queued {
			t.Errorf("a job of %s that was not counted is %s", job.Tenant, status)
		}
	}

	p.fill("#job-filters", "status", "cancelled")
	p.press("#jobs-view", "Retry matching")
	p.sees("#confirm[open]", "Retry 50 jobs?")
	p.eval("history.back()")
	p.until("!document.getElementById('confirm').open && document.querySelector('#job-filters [name=status]').value === ''")
	p.eval("history.forward()")
	p.until("location.hash.includes('cancelled')")
	p.press("#jobs-view", "Retry matching")
	p.press("#confirm", "Retry 50 jobs")
	p.sees("#toast", "Retried 50 jobs.")
	p.until("document.title.startsWith('52 waiting') && document.querySelectorAll('#job-list .retried').length === 50")
	client.Post("/v1/jobs/"+late.ID+"/cancel", nil).Want(http.StatusOK)
	p.press("#jobs-view", "Retry matching")
	p.press("#confirm", "Retry 1 job")
	p.sees("#toast", "Retried 1 job.")
	p.press("#jobs-view", "Retry matching")
	p.sees("#toast", "There is no job to retry.")
}
