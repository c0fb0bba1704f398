package containment

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func answerWithTokens(call *testbed.Call, headers map[string]string, output int) {
	call.Status(http.StatusOK, headers, fmt.Sprintf(
		`{"object":"chat.completion","choices":[{"index":0,"message":{"role":"assistant","content":"ok"},"finish_reason":"stop"}],`+
			`"usage":{"prompt_tokens":10,"completion_tokens":%d}}`, output))
}

// The quota package plays this scene at full length. Here time runs ten times as fast.
func TestAColdStartWithLongAnswersStaysNearTheLimit(t *testing.T) {
	t.Parallel()
	const tpm, answerTokens, window = 6_000_000, 4000, 3 * time.Second
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		time.AfterFunc(time.Second, func() { answerWithTokens(call, nil, answerTokens) })
	})
	config := strings.Replace(testbed.OneProvider(provider.URL, fmt.Sprint("tpm: ", tpm)), "limits:", "token_counting: actual, limits:", 1)
	client := testbed.Serve(t, config).Client()
	client.Pause(api.Pause{})
	const jobs = 250
	for range jobs {
		client.Submit("hi")
	}
	client.Resume(api.Pause{})

	within := 0
	testbed.Eventually(t, "a call after the window, or the last", func() bool {
		seen := provider.Seen()
		for within < len(seen) && seen[within].At.Sub(seen[0].At) < window {
			within++
		}
		return within < len(seen) || within == jobs
	})
	percent := 100 * float64(within*answerTokens) / (tpm * window.Minutes())
	t.Logf("%.0f%% of the limit", percent)
	if percent < 50 || percent > 200 {
		t.Errorf("the first calls used %.0f%% of the limit", percent)
	}
}

func TestAProviderThatCountsRealTokensIsLearnedFromWhatRemains(t *testing.T) {
	t.Parallel()
	_, client, provider := serveUnder(t, "tpm: 600000")
	provider.Handle(func(call *testbed.Call) {
		answerWithTokens(call, map[string]string{"X-Ratelimit-Limit-Tokens": "600000", "X-Ratelimit-Remaining-Tokens": "599970"}, 20)
	})
	// By the setting, these calls would take 40 seconds.
	began := time.Now()
	for range 100 {
		client.Chat("hi", `"max_tokens":4000`).Want(http.StatusOK)
		if time.Since(began) > 25*time.Second {
			t.Fatal("max_tokens is still charged")
		}
	}
	if quota := mainQuota(client); quota.TokenCounting != "actual" || quota.Sources["token_counting"] != "learned" || quota.Note != "" {
		t.Errorf("got %+v", quota)
	}
}

func TestStatusSaysWhatReservedCountingCosts(t *testing.T) {
	t.Parallel()
	_, client, provider := serveUnder(t, "tpm: 600000, burst: 10s")
	provider.Handle(func(call *testbed.Call) { answerWithTokens(call, nil, 20) })
	for range 6 {
		client.Chat("hi", `"max_tokens":10020`).Want(http.StatusOK)
	}
	quota := mainQuota(client)
	if quota.TokenCounting != "reserved" || quota.UnwrittenTPM != 60000 || !strings.Contains(quota.Note, "spent 10% ") {
		t.Errorf("got %+v", quota)
	}
	if tokens := client.Metrics().Sum("sluice_quota_unwritten_tokens"); tokens != 60000 {
		t.Errorf("the metric shows %v", tokens)
	}
}

func TestLimitsAreLearnedFromHeadersThatNameTheirPeriod(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		headers map[string]string
		want    api.Limits
	}{
		"Mistral": {
			map[string]string{"x-ratelimit-limit-req-minute": "120", "x-ratelimit-limit-tokens-minute": "500000"},
			api.Limits{RPM: 120, TPM: 500000, BurstSeconds: 1},
		},
		"Cerebras": {
			map[string]string{"x-ratelimit-limit-requests-day": "14400", "x-ratelimit-limit-tokens-minute": "60000"},
			api.Limits{RPD: 14400, TPM: 60000, BurstSeconds: 1},
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			_, client, provider := serveUnder(t, "")
			provider.Handle(func(call *testbed.Call) { answerWithTokens(call, c.headers, 500) })
			for range 5 {
				client.Chat("hi", `"max_tokens":500`).Want(http.StatusOK)
			}
			if quota := mainQuota(client); quota.Limits != c.want || quota.Sources["tpm"] != "learned" {
				t.Errorf("got %+v", quota)
			}
			// Both limits allow two such calls a second.
			if seen := provider.Seen(); seen[4].At.Sub(seen[0].At) < time.Second {
				t.Errorf("five calls took %v", seen[4].At.Sub(seen[0].At))
			}
		})
	}
}

func TestAWorkersLimitHoldsForCallsOfAnEdgeThatLacksIt(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	worker := testbed.Serve(t, testbed.OneProvider(provider.URL, "concurrency: 1"))
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, ""), testbed.Roles("edge"), testbed.NATS(worker.NATSURL)).Client()
	testbed.Eventually(t, "the edge to see the worker", func() bool { return client.Status().Workers == 1 })
	var pending []*testbed.Pending
	for range 6 {
		pending = append(pending, client.BeginChat("hi"))
	}
	for i := range pending {
		call := provider.Next()
		testbed.Eventually(t, "the others to be queued or sent", func() bool { return client.Depth()+len(provider.Seen()) >= len(pending) })
		if open := len(provider.Seen()) - i; open != 1 {
			t.Fatalf("%d calls are open at once", open)
		}
		call.Reply("ok")
	}
	for _, p := range pending {
		p.Reply().Want(http.StatusOK)
	}
}
