package tier

import (
	"net/http"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// Each job may use 1,000 tokens and a few more, and uses about 20.
func TestAHardBudgetCountsWhatIsInARemoteBatch(t *testing.T) {
	r := start(t, setup{alone: true, more: "plans: {capped: {budget: {daily_tokens: 3500, hard: true}}, open: {}}\ndefault_plan: open\ntenants: {poor: {plan: capped}}"})
	r.Pause(api.Pause{})
	jobs := submit(r.Tenant("rich"), "rich")
	for _, prompt := range prompts("poor", 5) {
		jobs[prompt] = r.Tenant("poor").Submit(prompt, `"max_tokens": 1000`).ID
	}
	r.Resume(api.Pause{})
	for _, prompt := range []string{"rich", "poor-2"} {
		testbed.Eventually(t, prompt+" to be sent", func() bool { return r.Job(jobs[prompt]).RemoteBatch != "" })
	}
	r.sluice.Restart()
	later := submit(r.Tenant("rich"), "later")["later"]
	testbed.Eventually(t, "another tenant's job to be sent", func() bool { return r.Job(later).RemoteBatch != "" })
	if job := r.Job(jobs["poor-3"]); job.Status != api.Queued {
		t.Errorf("the job that does not fit is %s", job.Status)
	}
	r.finish()
	r.wantAnswers(jobs)
	r.wantBill(7, 0)
	tooDear := api.Submission{URL: testbed.ChatPath, Body: r.ChatBody("too dear", `"max_tokens": 3430`)}
	testbed.Eventually(t, "what was billed to count as spent", func() bool {
		return r.Tenant("poor").Post("/v1/jobs", tooDear).Status == http.StatusPaymentRequired
	})
}
