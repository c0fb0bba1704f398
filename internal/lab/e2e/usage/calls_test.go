package usage

import (
	"fmt"
	"math"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func record(t *testing.T, client *testbed.Client, id string) api.Call {
	t.Helper()
	testbed.Eventually(t, "the record of "+id, func() bool { return client.Get("/v1/calls/"+id).Status == http.StatusOK })
	reply := client.Get("/v1/calls/" + id)
	if strings.Contains(string(reply.Body), "private") {
		t.Errorf("the record quotes a prompt, an answer or an error: %s", reply.Body)
	}
	return testbed.Decode[api.Call](reply, http.StatusOK)
}

// story has each step's provider, model, status and request id.
func story(call api.Call) string {
	var steps []string
	for _, step := range call.Steps {
		steps = append(steps, strings.TrimSpace(fmt.Sprint(step.Provider, " ", step.Model, " ", step.StatusCode, " ", step.RequestID)))
	}
	return strings.Join(steps, "; ")
}

func failOnMain(call *testbed.Call) {
	call.WithHeader("X-Request-Id", "req_"+call.Model)
	if call.Model == "big" {
		time.Sleep(20 * time.Millisecond) // so that the step has a duration
		call.Status(http.StatusServiceUnavailable, nil, `{"error":{"message":"a private error"}}`)
		return
	}
	call.Reply("a private answer")
}

func TestACallThatFallsBackHasBothStepsInItsRecord(t *testing.T) {
	onBothDatabases(t, func(t *testing.T, database string) {
		sluice, provider := serve(t, database)
		provider.Handle(failOnMain)
		if database != "" {
			sluice = sluice.Join("edge")
		}
		client := sluice.Client().Model("smart").Tenant("acme")
		held := client.Chat("a private prompt").Want(http.StatusOK).Header.Get(api.HeaderJobID)
		answered := time.Now()
		record(t, client, held)
		if took := time.Since(answered); took > 5*time.Second {
			t.Errorf("the record came after %v", took)
		}
		kept := client.Submit("a private prompt", `"stream":true`).ID
		for _, id := range []string{held, kept} {
			call := record(t, client, id)
			equal(t, "the steps", story(call), "main big 503 req_big; backup small 200 req_small")
			equal(t, "the call", fmt.Sprintln(call.ID, call.Tenant, call.Status, call.Attempts), id+" acme succeeded 2\n")
			equal(t, "the cost", *call.CostUSD, float64(call.InputTokens+2*call.OutputTokens)/1e6)
			if first := call.Steps[0]; first.DurationMS < 20 || first.ErrorCode != "provider_error" || call.EndedAt.Sub(call.CreatedAt) < 20*time.Millisecond {
				t.Errorf("the record is %+v", call)
			}
		}

		other := sluice.Client().Tenant("other")
		refused(t, other.Get("/v1/calls/"+held), api.NotFound, "no call")
		equal(t, "another tenant's list", other.Get("/v1/calls").Get("data.#").Int(), 0)
		equal(t, "the list", client.Get("/v1/calls?provider=backup&status=succeeded").Get("data.#.id").Raw, fmt.Sprintf("[%q,%q]", kept, held))
		refused(t, client.Get("/v1/calls?status=fine"), api.InvalidRequest, "status")
		equal(t, "a page after its record", other.Get("/v1/calls?after="+held).ErrorCode(), "invalid_cursor")

		for args, want := range map[string]string{"--limit 1": "succeeded", "get " + held: "503     req_big"} {
			output, err := exec.Command(testbed.Binary(t), strings.Fields("calls --url "+sluice.URL+" "+args)...).CombinedOutput()
			if err != nil || !strings.Contains(string(output), want) {
				t.Errorf("sluice calls %s: %v\n%s", args, err, output)
			}
		}
	})
}

func TestARecordNamesSkippedTargetsAndDroppedFields(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "  mixed: [{provider: claude, model: sonnet}, {provider: backup, model: small}]\n"+
		"  thrifty: [{provider: claude, model: sonnet, tier: batch}, {provider: backup, model: small}]\n")
	provider.Handle((*testbed.Call).Simulate)
	client := sluice.Client().Model("mixed")
	recordOf := func(reply testbed.Reply) api.Call {
		return record(t, client, reply.Want(http.StatusOK).Header.Get(api.HeaderJobID))
	}

	equal(t, "the dropped fields", fmt.Sprint(recordOf(client.Chat("hi", `"seed":7`)).Steps[0].Dropped), "[seed]")

	unfit := recordOf(client.Post(testbed.ChatPath, `{"model":"mixed","messages":[{"role":"user","content":[{"type":"private kind"},{"type":"text","text":"hi"}]}]}`))
	if len(unfit.Steps) != 2 || unfit.Steps[0].Provider != "claude" || !strings.Contains(unfit.Steps[0].Skipped, "messages[0].content[0].type") {
		t.Errorf("the steps are %+v", unfit.Steps)
	}

	if steps := recordOf(client.Model("thrifty").Chat("hi")).Steps; len(steps) != 2 || !strings.Contains(steps[0].Skipped, "batch tier") {
		t.Errorf("the steps are %+v", steps)
	}

	client.Pause(api.Pause{Provider: "claude"})
	impatient := client.With(api.HeaderMaxWait, "0.5")
	for _, call := range []api.Call{recordOf(impatient.Chat("hi")), record(t, client, impatient.Submit("hi").ID)} {
		if len(call.Steps) != 2 || !strings.Contains(call.Steps[0].Skipped, "max_wait") || call.Steps[0].WaitMS < 490 || call.Steps[1].StatusCode != http.StatusOK {
			t.Errorf("the steps are %+v", call.Steps)
		}
	}
}

func TestAStreamThatIsRunAgainCostsBothCalls(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*testbed.Sluice){
		"killed":  func(worker *testbed.Sluice) { worker.Kill() },
		"stopped": func(worker *testbed.Sluice) { worker.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sluice, provider := serve(t, "jobs: {lease: 2s}\ntimeouts: {shutdown: 100ms}\n", testbed.Roles("edge,recorder"))
			provider.Handle(nil)
			client, worker := sluice.Client().Model("smart"), sluice.Join("worker")
			job := client.Submit("hi", `"stream":true`)
			reader, broken := client.Stream(http.MethodGet, "/v1/jobs/"+job.ID+"/stream", nil), provider.Next()
			broken.Token(strings.Repeat("word", 2000))
			reader.NextText()
			lose(worker)
			provider.Handle(failOnMain)
			sluice.Join("worker")

			call := record(t, client, job.ID)
			first, last := call.Steps[0], float64(call.InputTokens+2*call.OutputTokens)/1e6
			if len(call.Steps) != 3 || first.OutputTokens < 1000 || first.CostUSD == nil || *first.CostUSD < 0.2 {
				t.Fatalf("the steps are %+v", call.Steps)
			}
			rows := report(client, "group_by=provider")
			for what, pair := range map[string][2]float64{
				"the record": {*call.CostUSD, *first.CostUSD + last}, "the job": {*client.Job(job.ID).Usage.CostUSD, *first.CostUSD + last},
				"backup": {rows[0].CostUSD, last}, "main": {rows[1].CostUSD, *first.CostUSD},
			} {
				if math.Abs(pair[0]-pair[1]) > 1e-9 {
					t.Errorf("%s has the cost %v, want %v", what, pair[0], pair[1])
				}
			}
			equal(t, "the requests on backup and main", fmt.Sprint(rows[0].Requests, rows[1].Requests), "1 0")
		})
	}
}
