package usage

import (
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMetricsFollowACallsWholeWay(t *testing.T) {
	t.Parallel()
	sluice, provider := serve(t, "retry: {base: 1ms}\n")
	provider.Handle(nil)
	client := sluice.Client().Tenant("private-tenant").With(api.HeaderFeature, "private-feature").Priority("high")
	await := func(name string, holds func(float64) bool, labels ...string) {
		t.Helper()
		testbed.Eventually(t, name, func() bool { return holds(client.Metrics().Sum(name, labels...)) })
	}
	one, some := func(v float64) bool { return v == 1 }, func(v float64) bool { return v > 0 }
	const backup, high = `provider="backup"`, `priority="high"`

	client.Pause(api.Pause{})
	client.Model("smart").Submit("private words", `"stream":true`)
	await("sluice_queue_depth", one, `quota="main"`, high)
	await("sluice_queue_oldest_seconds", some, `quota="main"`, high)
	client.Resume(api.Pause{})
	provider.Next().Status(http.StatusInternalServerError, nil, `{}`)
	provider.Next().Status(http.StatusTooManyRequests, map[string]string{"Retry-After-Ms": "10"}, `{}`)
	provider.Next().Status(http.StatusInternalServerError, nil, `{}`)
	call := provider.Next()
	await("sluice_quota_use", one, `quota="backup"`, `limit="concurrency"`)
	await("sluice_quota_limit", func(v float64) bool { return v == 64 }, `quota="backup"`, `limit="concurrency"`)
	call.Reply("hi")

	await("sluice_outcomes_total", one, high, `status="succeeded"`)
	await("sluice_fallbacks_total", one, `provider="main"`)
	await("sluice_throttled_total", one, backup)
	await("sluice_retries_total", one, backup)
	await("sluice_first_token_seconds_count", one, backup)
	await("sluice_queue_wait_seconds_sum", some, high)
	await("sluice_recorder_events_total", one)
	await("sluice_queue_depth", func(v float64) bool { return v == 0 })
	equal(t, "a caller's text is in the metrics", strings.Contains(string(client.Get("/metrics").Body), "private"), false)
}
