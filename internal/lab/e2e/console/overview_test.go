package console

import (
	"net/http"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func serve(t *testing.T, limits, more string) (*testbed.Provider, *testbed.Sluice) {
	t.Helper()
	browser(t) // skips before anything is started
	provider := testbed.NewProvider(t)
	return provider, testbed.Serve(t, testbed.OneProvider(provider.URL, limits)+more)
}

func TestEmptyViewsSayWhatToDoNextAndAreReachedByKeyboard(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "", "")
	provider.Handle((*testbed.Call).Simulate)
	p := open(t, sluice.URL)
	p.sees("#headline", sluice.URL+"/v1")
	p.sees("#quotas", "No quota is in use yet")
	p.drawn("depth-chart")
	p.keys("2")
	p.sees("#job-list", "curl "+sluice.URL+"/v1/jobs")
	p.keys("3")
	p.sees("#usage-table", "No usage in the last 24 hours")
	p.keys("?")
	p.sees("#help", "Shortcuts")
	p.press("#help", "Close")

	const background = "getComputedStyle(document.body).backgroundColor"
	p.prefer("dark")
	dark := p.eval(background)
	p.keys("t")
	p.until(background + " !== '" + dark + "' && localStorage.getItem('sluice.theme') === 'light'")

	foreign := p.eval("performance.getEntriesByType('resource').map((r) => r.name).filter((url) => !url.startsWith(location.origin))")
	if foreign != "" {
		t.Errorf("the page loaded %s", foreign)
	}
}

func TestOverviewSaysWhyJobsWait(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "")
	client := sluice.Client()
	client.Submit("first")
	running := provider.Next()
	client.Priority("high").Submit("second")
	client.Priority("low").Submit("third")
	client.Priority("low").Submit("fourth")

	p := open(t, sluice.URL)
	p.sees("#headline", "3 jobs waiting")
	p.sees("#headline", "All for main, which is at its limit of 1 at a time")
	p.sees("#priorities tr", "high\t1\t")
	p.sees("#priorities tr", "low\t2\t")
	p.sees("#quotas .meter", "1 / 1")
	p.until("document.title === '3 waiting · Sluice'")
	p.drawn("wait-chart")

	running.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "50"}, `{"error": {"message": "slow down"}}`)
	p.sees("#quotas .pill", "Cooling")
	p.sees("#headline", "4 jobs waiting")

	sluice.Kill()
	p.sees("#trouble", "The edge does not answer")
	sluice.Restart()
	p.sees("#pulse", "Live")
}

func TestOutageIsShownWithItsCause(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "")
	provider.Handle(func(call *testbed.Call) {
		call.Status(http.StatusUnauthorized, nil, `{"error": {"code": "invalid_api_key"}}`)
	})
	job := sluice.Client().Submit("hello")
	p := open(t, sluice.URL)
	p.sees("#notices", "main has been down for")
	p.sees("#notices", "check its api_key")
	p.sees("#quotas .pill", "Down")
	p.press("#notices", "Its queued jobs")
	p.sees("#"+job.ID, "")
}

func TestAModelThatIsDownIsNamed(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "retry: {base: 1ms}\n")
	provider.Handle(func(call *testbed.Call) { call.Status(http.StatusInternalServerError, nil, "{}") })
	for range 4 {
		sluice.Client().Model("large").Submit("hello")
	}
	p := open(t, sluice.URL)
	p.sees("#notices", "large at main has been down for")
	p.sees("#notices", "It answers with server errors")
}

func TestPauseAndResume(t *testing.T) {
	t.Parallel()
	provider, sluice := serve(t, "concurrency: 1", "")
	provider.Handle((*testbed.Call).Simulate)
	client := sluice.Client()
	p := open(t, sluice.URL)
	p.press("#quotas", "Pause…")
	p.fill("#pause-form", "priority", "low")
	p.press("#pause-form", "Pause")
	p.sees("#notices", "Paused: provider “main”, priority “low”.")
	if got, want := client.Status().Pauses, []api.Pause{{Provider: "main", Priority: "low"}}; !slices.Equal(got, want) {
		t.Fatalf("the pauses are %v, want %v", got, want)
	}

	job := client.Priority("low").Submit("held back")
	p.sees("#headline", "which is paused for priority low")
	p.press("#notices", "Resume")
	if status := client.Wait(job.ID).Status; status != api.Succeeded {
		t.Errorf("the job is %s after the resume", status)
	}
	p.until("!document.querySelector('#notices .notice')")
}
