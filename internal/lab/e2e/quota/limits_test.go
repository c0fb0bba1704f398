package quota

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// serve starts Sluice in front of a scripted provider.
func serve(t *testing.T, limits, more string) (*testbed.Sluice, *testbed.Client, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, limits)+more)
	return sluice, sluice.Client(), provider
}

func wantEnd(t *testing.T, client *testbed.Client, id string, status api.JobStatus) api.Job {
	t.Helper()
	client.Wait(id)
	job := client.Job(id)
	if job.Status != status {
		t.Fatalf("the job is %s (%+v), want %s", job.Status, job.Error, status)
	}
	return job
}

func quotaOf(client *testbed.Client) api.QuotaStatus {
	if quotas := client.Status().Quotas; len(quotas) > 0 {
		return quotas[0]
	}
	return api.QuotaStatus{}
}

func TestWorkersShareOneTokenLimitAndReserveBeforeTheCall(t *testing.T) {
	t.Parallel()
	sluice, client, provider := serve(t, "tpm: 60000", "")
	sluice.Join("worker")
	sluice.Join("worker")
	began := time.Now()
	for range 100 {
		client.BeginChat(strings.Repeat("word", 900), `"max_tokens":100`)
	}
	// No call is answered, so only reservations can hold the next one back: a second for each.
	for i := range 6 {
		if since, least := provider.Next().At.Sub(began), time.Duration(i)*900*time.Millisecond; since < least {
			t.Fatalf("call %d came after %v, want at least %v", i, since, least)
		}
	}
}

func TestEveryRateHoldsCallsBack(t *testing.T) {
	t.Parallel()
	for _, limits := range []string{"rpm: 240", "input_tpm: 24000", "output_tpm: 24000"} {
		t.Run(limits, func(t *testing.T) {
			t.Parallel()
			_, client, provider := serve(t, limits, "")
			began := time.Now()
			for range 8 {
				client.Submit(strings.Repeat("word", 100), `"max_tokens":100`)
			}
			for range 7 {
				provider.Next()
			}
			// Four calls a second, of which three can be saved up.
			if since := provider.Next().At.Sub(began); since < time.Second {
				t.Errorf("eight calls took %v", since)
			}
		})
	}
}

func TestADailyLimitHoldsUntilItIsRaised(t *testing.T) {
	t.Parallel()
	sluice, client, provider := serve(t, "rpd: 3", "")
	provider.Handle((*testbed.Call).Simulate)
	for range 3 {
		client.Chat("hi").Want(http.StatusOK)
	}
	sluice.Stop()
	sluice.Restart()
	waiting := client.Submit("later")
	if reply := client.With(api.HeaderMaxWait, "1").Chat("hi"); reply.ErrorCode() != "max_wait_exceeded" || len(provider.Seen()) != 3 {
		t.Fatalf("got %s after %d calls", reply.Body, len(provider.Seen()))
	}
	client.Do(http.MethodPut, "/v1/limits", api.LimitsChange{Quota: "main", RPD: new(4)}).Want(http.StatusOK)
	wantEnd(t, client, waiting.ID, api.Succeeded)
}

func TestAJobLargerThanTheBurstRuns(t *testing.T) {
	t.Parallel()
	for name, fields := range map[string][]string{"a guessed output": nil, "a stated output": {`"max_tokens":4000`}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, client, provider := serve(t, "tpm: 500", "")
			provider.Handle((*testbed.Call).Simulate)
			client.Chat("hi", fields...).Want(http.StatusOK)
		})
	}
}

func TestALimitIsLearnedFromHeadersAndFollowed(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "", "")
	for _, rpm := range []float64{1200, 6000} {
		pending := client.BeginChat("hi")
		provider.Next().WithHeader("X-Ratelimit-Limit-Requests", fmt.Sprint(rpm)).WithHeader("X-Ratelimit-Limit-Tokens", "900000").Reply("ok")
		pending.Reply().Want(http.StatusOK)
		if quota := quotaOf(client); quota.Limits.RPM != rpm || quota.Limits.TPM != 900_000 || quota.Sources["rpm"] != "learned" {
			t.Fatalf("got %+v, want rpm %v", quota, rpm)
		}
	}
}

func TestWithoutHeadersRefusalsSetAPaceAndAllAreAnswered(t *testing.T) {
	t.Parallel()
	provider := testbed.Simulate(t, simulator.Options{RPM: 1800})
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client()
	client.Pause(api.Pause{})
	var jobs []api.Job
	for range 80 {
		jobs = append(jobs, client.Submit("hi"))
	}
	client.Resume(api.Pause{})
	for _, job := range jobs {
		if ended := wantEnd(t, client, job.ID, api.Succeeded); ended.Attempts != 1 {
			t.Fatalf("a 429 spent an attempt: %+v", ended)
		}
	}
	if quota := quotaOf(client); provider.Stats().Refused > 0 && quota.Sources["rpm"] != "guessed" {
		t.Errorf("after %d refusals: %+v", provider.Stats().Refused, quota)
	}
}

func TestAnyModelAndTenantNameWorksAndPatternQuotasHaveACap(t *testing.T) {
	t.Parallel()
	_, client, provider := serve(t, "", "")
	provider.Handle(func(call *testbed.Call) { call.Reply(call.Model) })
	models := []string{"a.b", "a b", "a.*", ">", "a=2Eb", "模型/v1:latest", strings.Repeat("é", 250)}
	for i, model := range models {
		job := client.Model(model).Tenant(models[i][:min(len(model), 128)]).Submit("hi")
		if wantEnd(t, client, job.ID, api.Succeeded); client.Result(job.ID).Text() != model {
			t.Errorf("the provider saw %q, want %q", client.Result(job.ID).Text(), model)
		}
	}
	for i := range 200 {
		client.Model(fmt.Sprint("model-", i)).Chat("hi").Want(http.StatusOK)
	}
	if quotas := len(client.Status().Quotas); quotas != 128+1 {
		t.Errorf("there are %d quotas, want 128 and the one that the rest share", quotas)
	}
}

func TestBadSteeringIsRefusedByName(t *testing.T) {
	t.Parallel()
	_, client, _ := serve(t, "rpm: 60", "")
	for _, c := range []struct{ method, path, body, names string }{
		{http.MethodPut, "/v1/limits", `{"quota":"main","rpm":-1}`, "rpm"},
		{http.MethodPut, "/v1/limits", `{"quota":"main","tpm":"many"}`, "tpm"},
		{http.MethodPut, "/v1/limits", `{"quota":"main","concurrency":1.5}`, "concurrency"},
		{http.MethodPut, "/v1/limits", `{"quota":"mian","rpm":1}`, "mian"},
		{http.MethodPost, "/v1/pause", `{"priority":"asap"}`, "asap"},
		{http.MethodPost, "/v1/resume", `{"provider":"nobody"}`, "nobody"},
	} {
		if reply := client.Do(c.method, c.path, c.body); reply.Status != http.StatusBadRequest || !strings.Contains(reply.Get("error.message").Str, c.names) {
			t.Errorf("%s: got %d %s", c.body, reply.Status, reply.Body)
		}
	}
	if quota := quotaOf(client); quota.Limits.RPM != 60 || quota.Paused {
		t.Errorf("a refused change took effect: %+v", quota)
	}
}
