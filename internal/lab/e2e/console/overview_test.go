package console

import (
	"fmt"
	"net/http"
	"slices"
	"testing"

	"github.com/chromedp/chromedp"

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
	p.sees("#call-list", "No call has ended yet")
	p.keys("5")
	p.sees("#tenant-list", "No tenants yet")
	p.keys("6")
	p.sees("#key-list", "This edge is open")
	p.keys("7")
	p.sees("#tier-remote", "tier: batch")
	p.keys("4")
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
	p.until("/^(⚠ )?3 waiting · Sluice$/.test(document.title)") // on a slow machine, the open call counts as hanging by now
	p.drawn("wait-chart")

	running.Status(http.StatusTooManyRequests, map[string]string{"Retry-After": "50"}, `{"error": {"message": "slow down"}}`)
	p.sees("#quotas .pill", "Cooling")
	p.sees("#headline", "4 jobs waiting")
	p.until("document.title === '4 waiting · Sluice'")

	sluice.Freeze()
	p.refresh()
	p.sees("#trouble", "The edge is slow to answer. What you see is stale")
	sluice.Kill()
	p.sees("#trouble", "The edge does not answer. What you see is stale: it is from")
	p.sees("#connection", "Stale")
	p.until("document.title.includes('Stale') && getComputedStyle(document.getElementById('overview-view')).opacity < 1")
	sluice.Restart()
	p.sees("#connection", "Live")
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

	sluice.Client().Post("/v1/jobs/"+job.ID+"/cancel", nil).Want(http.StatusOK)
	p.press("#tabs", "Overview")
	p.sees("#notices", "Nothing has tried it since")
	provider.Handle((*testbed.Call).Simulate)
	p.press("#notices", "Try now")
	p.sees("#toast", "main answers again")
	p.until("!document.querySelector('#notices .bad')")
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

func TestADoubleClickLiftsOnePauseAndTheFormSaysWhatItMatches(t *testing.T) {
	t.Parallel()
	_, sluice := serve(t, "concurrency: 1", "")
	client := sluice.Client()
	client.Pause(api.Pause{Tenant: "first"})
	client.Pause(api.Pause{Priority: "low"})
	client.Tenant("acme").Priority("low").Submit("hello")

	p := open(t, sluice.URL)
	p.press("#overview-view .heading", "Pause…")
	p.sees("#pause-scope", "This pauses every job. It matches 1 queued job now")
	p.fill("#pause-form", "tenant", "acne")
	p.sees("#pause-scope", "exactly tenant “acne”. It matches 0 queued jobs")
	p.fill("#pause-form", "tenant", "acme ")
	p.sees("#pause-scope", "exactly tenant “acme”. It matches 1 queued job")
	p.press("#pause-form", "Pause")
	p.sees("#notices", "Paused: tenant “acme”.")

	x, y := p.centre("#notices", "Resume")
	p.click(x, y, 1)
	p.until(fmt.Sprintf("document.elementFromPoint(%v, %v).dataset.subject?.includes('low')", x, y))
	p.click(x, y, 2)
	p.press("#notices .notice:nth-child(2)", "Resume") // it is sent after anything that the click has sent
	p.sees("#toast", "Resumed tenant “acme”")
	if got, want := client.Status().Pauses, []api.Pause{{Priority: "low"}}; !slices.Equal(got, want) {
		t.Errorf("the pauses are %v, want %v", got, want)
	}

	client.Pause(api.Pause{})
	p.refresh()
	p.press("#notices", "Resume all…")
	p.press("#confirm", "Lift 2 pauses")
	p.sees("#toast", "Resumed everything")
}

func TestChartsKeepTheirLastHourAcrossAReload(t *testing.T) {
	t.Parallel()
	_, sluice := serve(t, "concurrency: 1", "")
	client := sluice.Client()
	client.Pause(api.Pause{})
	for range 11 {
		client.Submit("hello")
	}
	const axisTo = "decodeURIComponent(document.getElementById('depth-chart').src).includes('>%d<')"
	p := open(t, sluice.URL)
	p.until(fmt.Sprintf(axisTo, 12))
	client.Post("/v1/jobs/cancel", nil).Want(http.StatusOK)
	p.do(chromedp.Reload())
	p.sees("#headline", "All quiet")
	p.until(fmt.Sprintf(axisTo, 12))

	age := func(minutes int) {
		p.eval(fmt.Sprintf(`localStorage.setItem("sluice.history", JSON.stringify(
			JSON.parse(localStorage.getItem("sluice.history")).map((sample) => ({...sample, at: sample.at - %d * 60000}))))`, minutes))
		p.do(chromedp.Reload())
	}
	age(55)
	p.sees("#chart-gaps", "no console open")
	p.until(fmt.Sprintf(axisTo, 12))
	age(6)
	p.drawn("depth-chart")
	p.until("!" + fmt.Sprintf(axisTo, 12))
}
