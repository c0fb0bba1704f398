package console

import (
	"encoding/json"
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
	p.sees("#job", "not like that")
	p.press("#job", "Retry")
	again := provider.Next()
	if again.Prompt != "first" {
		t.Errorf("the retry's prompt is %q", again.Prompt)
	}
	again.Reply("better now")
	p.sees("#job pre", "better now")
	p.sees("#job dd", failed.ID)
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
	p.press("#jobs-view", "Cancel matching")
	p.sees("#confirm", "Cancel 50 jobs?")
	p.press("#confirm", "Back")
	p.press("#jobs-view", "Cancel matching")
	p.sees("#confirm[open]", "Cancel 50 jobs?")
	p.press("#confirm", "Cancel")
	p.sees("#toast", "Cancelled 50 jobs.")
	if status := client.Job(spared.ID).Status; status != api.Queued {
		t.Errorf("the other tenant's job is %s", status)
	}

	p.fill("#job-filters", "status", "cancelled")
	p.press("#jobs-view", "Retry matching")
	p.press("#confirm", "Retry")
	p.sees("#toast", "Retried 50 jobs.")
	p.until("document.title.startsWith('51 waiting')")
}

func TestUsersTextStaysText(t *testing.T) {
	t.Parallel()
	names := []string{`<script>window.ran=1</script>`, `"><img src=x onerror="window.ran=1">`, `=1+1`, `a.>`, `'; DROP TABLE usage`, `__proto__`, `żółw&x=1#?`}
	provider, sluice := serve(t, "concurrency: 4", "")
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Prompt) })
	client := sluice.Client()
	var jobs []api.Job
	for _, name := range names {
		metadata, _ := json.Marshal(map[string]string{"note": name})
		jobs = append(jobs, client.Tenant(name).With(api.HeaderFeature, name).SubmitJob(api.Submission{
			URL: testbed.ChatPath, Body: client.ChatBody(name), Metadata: metadata,
		}))
	}
	client.Usage(len(names))
	client.Pause(api.Pause{Tenant: names[1]})

	p := open(t, sluice.URL)
	p.sees("#notices", names[1])
	p.press("#notices", "Resume")
	p.until("!document.querySelector('#notices .notice')")
	for _, by := range []string{"Feature", "Tenant"} {
		p.press("#tabs", "Usage")
		p.press("#usage-choices", by)
		p.sees("#usage-table th", by)
		for _, name := range names {
			p.sees("#usage-table td", name)
		}
		p.drawn("usage-chart")
	}
	p.sees("#usage-figures div", fmt.Sprintf("Requests\n%d", len(names)))
	p.press("#tabs", "Jobs")
	for i, name := range names {
		p.fill("#job-filters", "tenant", name)
		p.until(fmt.Sprintf("document.querySelectorAll('#job-list tbody tr').length === 1 && document.getElementById(%q)", jobs[i].ID))
		p.sees("#job-list td", name)
	}
	p.fill("#job-filters", "job", jobs[0].ID)
	p.sees("#job pre", `"note": "`+names[0])
	p.sees("#job pre", `"content": "`+names[0])
	if got := p.eval("[window.ran, document.querySelectorAll('body script, img[src=x]').length]"); got != ",0" {
		t.Errorf("a name became markup: %s", got)
	}
}
