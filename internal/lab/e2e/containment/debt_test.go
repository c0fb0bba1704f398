package containment

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/subjects"
)

const billionTokens = `"max_tokens":1000000000`

func serveUnder(t *testing.T, limits string) (*testbed.Sluice, *testbed.Client, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, testbed.OneProvider(provider.URL, limits))
	return sluice, sluice.Client(), provider
}

func mainQuota(client *testbed.Client) api.QuotaStatus { return client.Status().Quotas[0] }

// wantAnswerSoon fails if a call has to wait for anything like a minute's debt.
func wantAnswerSoon(client *testbed.Client) {
	client.With(api.HeaderMaxWait, "10").Chat("small", `"max_tokens":10`).Want(http.StatusOK)
}

// refuseGiants answers every call but those for a billion tokens.
func refuseGiants(provider *testbed.Provider, refuse func(*testbed.Call)) {
	provider.Handle(func(call *testbed.Call) {
		if call.Get("max_tokens").Int() < 1e9 {
			call.Reply("ok")
		} else {
			refuse(call)
		}
	})
}

func answerError(status int, retryAfter, message string) func(*testbed.Call) {
	return func(call *testbed.Call) {
		call.Status(status, map[string]string{"Retry-After": retryAfter}, fmt.Sprintf(`{"error":{"message":%q}}`, message))
	}
}

func TestTheCallAfterARefusedBillionTokensGoesAtOnce(t *testing.T) {
	t.Parallel()
	for name, refuse := range map[string]func(*testbed.Call){
		"400":        answerError(400, "", "max_tokens is too large"),
		"never fits": answerError(429, "", "Request too large for m: Limit 2000000, Requested 1000000003."),
		"long 429":   answerError(429, "80000", "Slow down."),
		"500":        answerError(500, "", "Out of memory."),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, client, provider := serveUnder(t, "tpm: 2000000, output_tpm: 400000, rpd: 1000")
			refuseGiants(provider, refuse)
			client.Submit("giant", billionTokens)
			testbed.Eventually(t, "the giant call", func() bool { return len(provider.Seen()) > 0 })
			wantAnswerSoon(client)
			wantAnswerSoon(client.Tenant("other"))
		})
	}
}

func TestADebtIsAMinuteAtMostShowsInStatusAndIsClearedByAReset(t *testing.T) {
	t.Parallel()
	sluice, client, provider := serveUnder(t, "tpm: 500000") // the most that a call can ask for is two minutes of this
	provider.Handle(func(call *testbed.Call) { call.Reply("ok") })
	cli := func(args ...string) string {
		process := testbed.Start(t, []string{"SLUICE_URL=" + sluice.URL}, testbed.Binary(t), args...)
		testbed.Eventually(t, "the command to end", func() bool { return !process.Running() })
		return process.Logs()
	}
	for range 2 { // the first reset must not clear the second debt
		client.With(api.HeaderMaxWait, "10").Chat("giant", billionTokens).Want(http.StatusOK)
		for where, debt := range map[string]float64{"status": mainQuota(client).DebtSeconds, "the metric": client.Metrics().Sum("sluice_quota_debt_seconds")} {
			if debt < 30 || debt > 60 {
				t.Fatalf("%s shows a debt of %v s", where, debt)
			}
		}
		if text := cli("status"); !strings.Contains(text, "in debt") {
			t.Errorf("the command shows no debt:\n%s", text)
		}
		waiting := client.Submit("small", `"max_tokens":10`)
		if text := cli("limits", "main", "--reset"); !strings.Contains(text, "tpm") || strings.Contains(text, "in debt") {
			t.Errorf("after a reset:\n%s", text)
		}
		wantAnswerSoon(client)
		client.Wait(waiting.ID)
	}
}

func TestADebtOfDaysThatTheReleaseStoredIsCut(t *testing.T) {
	t.Parallel()
	written := time.Now().Add(-61 * time.Second).UTC()
	for name, meter := range map[string]subjects.Meter{
		"spent":          {At: written, Spent: subjects.Amount{Tokens: 1e10}, Last: subjects.Amount{Tokens: 1e10}},
		"reserved ahead": {At: written.Add(72 * time.Hour), Spent: subjects.Amount{Tokens: 1e9}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			sluice, client, provider := serveUnder(t, "tpm: 2000000")
			provider.Handle((*testbed.Call).Simulate)
			state := fmt.Sprintf(`{"v":1,"clock":%q,"at":%q,"spent":{"tokens":%v},"last":{"tokens":%v}}`,
				written.Format(time.RFC3339Nano), meter.At.Format(time.RFC3339Nano), meter.Spent.Tokens, meter.Last.Tokens)
			_, err := testbed.JetStream(t, sluice.NATSURL).Publish(t.Context(), "$KV.SLUICE_QUOTAS.quota.main", []byte(state))
			testbed.Check(t, "store the debt", err)
			wantAnswerSoon(client)
		})
	}
}

func TestATenantThatKeepsAskingForABillionTokensBearsTheWait(t *testing.T) {
	t.Parallel()
	const giants, refusalTime = 40, 100 * time.Millisecond
	sluice, client, provider := serveUnder(t, "tpm: 2000000")
	sluice.Join("worker")
	refuseGiants(provider, func(call *testbed.Call) {
		time.AfterFunc(refusalTime, func() { answerError(400, "", "max_tokens is too large")(call) })
	})
	quiet := client.Tenant("quiet").Priority("urgent")
	for range 20 { // so that both workers know of this tenant
		wantAnswerSoon(quiet)
	}
	client.Pause(api.Pause{Tenant: "greedy"})
	for range giants {
		client.Tenant("greedy").Priority("urgent").Submit("giant", billionTokens)
	}
	client.Resume(api.Pause{Tenant: "greedy"})

	var starts []time.Time
	for len(starts) < 6 {
		wantAnswerSoon(quiet)
		starts = nil
		for _, call := range provider.Seen() {
			if call.Prompt == "giant" {
				starts = append(starts, call.At)
			}
		}
	}
	// Without rests, one would follow another as soon as that was refused.
	if took := starts[5].Sub(starts[0]); took < 2*5*refusalTime {
		t.Errorf("five refusals of %v each held the quota for more than half of %v", refusalTime, took)
	}
}

func TestATenantThatWasChargedAMinuteLetsOthersHaveTheNext(t *testing.T) {
	t.Parallel()
	_, client, provider := serveUnder(t, "tpm: 60000")
	provider.Handle(func(call *testbed.Call) { call.Reply("ok") })
	greedy, quiet := client.Tenant("greedy"), client.Tenant("quiet")
	wantAnswerSoon(quiet)
	greedy.Chat("giant", billionTokens).Want(http.StatusOK)
	// A higher limit pays the debt off at once, and leaves the rest as it is.
	client.Do(http.MethodPut, "/v1/limits", api.LimitsChange{Quota: "main", TPM: new(6e7)}).Want(http.StatusOK)
	if reply := greedy.With(api.HeaderMaxWait, "1").Chat("giant", billionTokens); reply.ErrorCode() != "max_wait_exceeded" {
		t.Fatalf("the second giant call got %d %s", reply.Status, reply.Body)
	}
	wantAnswerSoon(quiet)
	wantAnswerSoon(greedy)
}

func TestACallThatWasNeverSentUsesNoneOfTheDay(t *testing.T) {
	t.Parallel()
	client := testbed.Serve(t, testbed.OneProvider("http://"+testbed.FreeAddress(t), "rpd: 100")+"retry: {max_attempts: 1}\n").Client()
	if reply := client.Chat("hi"); reply.ErrorCode() != "provider_unreachable" {
		t.Fatalf("got %d %s", reply.Status, reply.Body)
	}
	if used := mainQuota(client).Use.RPD; used != 0 {
		t.Errorf("%d requests are counted", used)
	}
}
