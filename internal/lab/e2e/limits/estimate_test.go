package limits

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

// At cheap, 100 tokens of output cost a cent, and at dear ten cents. A million tokens of input to reader cost $10.
const unequalPrices = `
providers:
  cheap:
    base_url: "%[1]s/v1"
    limits: {concurrency: 1}
    models:
      test-model: {price: {input: 0, output: 100}, max_output: 100}
      reader: {price: {input: 10, output: 0}, max_output: 100}
  dear:
    base_url: "%[1]s/v1"
    models:
      test-model: {price: {input: 0, output: 1000}, max_output: 100}
pools:
  both: {members: [{provider: dear}, {provider: cheap}]}
models:
  pooled: [{pool: both, model: test-model}]
  many: [{provider: cheap, model: test-model, set: {n: 6}}]
  "*": [{provider: cheap}]
`

func serveWithFiveCents(t *testing.T) (*testbed.Client, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	provider.Handle(costHalfACent)
	sluice := testbed.Serve(t, fmt.Sprintf(unequalPrices, provider.URL)+onPlan("budget: {monthly_usd: 0.05, hard: true}"))
	return sluice.Client().Tenant("acme"), provider
}

func TestNoFormOfARequestHidesItsCostFromAHardBudget(t *testing.T) {
	t.Parallel()
	client, provider := serveWithFiveCents(t)
	wantRefusal(t, client.Chat("hi", `"n": "6"`), api.InvalidRequest, "n must be a number")
	wantRefusal(t, client.Chat("hi", `"max_tokens": 1`, `"Max_Tokens": 600`), api.InvalidRequest, "max_tokens must be a number")
	wantRefusal(t, client.Model("many").Chat("hi"), api.OverBudget, "$0.06")

	text := strings.Repeat("word ", 4000)
	wantRefusal(t, client.Model("reader").Chat("hi", `"documents": ["`+text+`"]`), api.OverBudget, "$0.10")
	wantRefusal(t, client.Post(testbed.ChatPath, `{"model": "reader", "messages": [{"role": "user", "type": "image", "content": "`+text+`"}]}`),
		api.OverBudget, "$0.10")

	// A body of this size is not in the job's queue message.
	job := client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("{{text}}", `"n": 6`), Inputs: []string{"text"}})
	client.Do(http.MethodPut, "/v1/jobs/"+job.ID+"/inputs/text", strings.Repeat(text, 30)).Want(http.StatusOK)
	wantFailure(t, client, job, api.OverBudget, "$0.06")
	wantCalls(t, provider, 0)
}

func TestAPoolsJobsGoToTheMembersThatTheBudgetAllows(t *testing.T) {
	t.Parallel()
	client, _ := serveWithFiveCents(t)
	client = client.Model("pooled")
	var held []*testbed.Pending
	var kept []api.Job
	for range 4 {
		held, kept = append(held, client.BeginChat("held")), append(kept, client.Submit("kept"))
	}
	for i := range held {
		held[i].Reply().Want(http.StatusOK)
		client.Wait(kept[i].ID)
	}
	awaitBudget(t, client, 4, 0)
}
