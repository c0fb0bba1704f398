package console

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

var awkwardNames = []string{
	`<script>window.ran=1</script>`, `"><img src=x onerror="window.ran=1">`, `=1+1`, `a.>`, `'; DROP TABLE usage`, `__proto__`, `żółw&x=1#?`, strings.Repeat("W", 120),
}

const anyModel = `
providers:
  main: {base_url: %[1]s/v1, limits: {concurrency: 4}}
  broken: {base_url: %[1]s/broken/v1, limits: {concurrency: 4}, batch: {gather: 1h}}
pools:
  fleet: {members: [{provider: main}]}
models:
  "*": [{pool: fleet}]
  "failing*": [{provider: broken}]
  "batched*": [{provider: broken, tier: batch}]
retry: {base: 20h, cap: 20h}
`

// useAwkwardNames makes each name a tenant, a feature, a model, a key and a provider's request id, and returns a job for each.
func useAwkwardNames(provider *testbed.Provider, admin *testbed.Client) (jobs []api.Job) {
	provider.Handle(func(call *testbed.Call) {
		if strings.HasPrefix(call.Path, "/broken") {
			call.Status(http.StatusInternalServerError, nil, "{}")
		} else {
			call.WithHeader("X-Request-Id", call.Prompt).Reply(call.Prompt)
		}
	})
	for _, name := range awkwardNames {
		metadata, _ := json.Marshal(map[string]string{"note": name})
		client := admin.Tenant(name).With(api.HeaderFeature, name).Model(name)
		jobs = append(jobs, client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody(name), Metadata: metadata}))
		admin.Post("/v1/keys", api.Key{Name: name, Tenant: name, Models: &[]string{name}}).Want(http.StatusCreated)
	}
	admin.Usage(len(awkwardNames))
	admin.Pause(api.Pause{Tenant: awkwardNames[1]})
	admin.Tenant(awkwardNames[1]).Submit("held back")
	admin.Model("failing" + awkwardNames[0]).Submit("hello")
	admin.Model("batched" + awkwardNames[0]).Submit("hello")
	return jobs
}

func TestUsersTextStaysTextAndEveryViewFitsAPhone(t *testing.T) {
	t.Parallel()
	browser(t) // skips before anything is started
	provider := testbed.NewProvider(t)
	sluice := testbed.Serve(t, fmt.Sprintf(anyModel, provider.URL)+keys)
	names, jobs := awkwardNames, useAwkwardNames(provider, sluice.Client().Key(adminKey))

	p := open(t, sluice.URL)
	p.do(chromedp.EmulateViewport(360, 740))
	p.signIn(adminKey)
	shows := func(selector string, texts ...string) {
		t.Helper()
		for _, text := range texts {
			p.sees(selector, text)
		}
		const overflowing = `[...document.querySelectorAll("html, .bar, .card, .notice, dialog")].filter((e) => e.scrollWidth > e.clientWidth + 1)`
		if wide := p.eval(overflowing + ".map((e) => e.id || e.className || e.tagName)"); wide != "" {
			t.Errorf("at %s these are too wide for a phone: %s", p.eval("location.hash"), wide)
		}
		if got := p.eval("[window.ran, document.querySelectorAll('body script, img[src=x]').length]"); got != ",0" {
			t.Errorf("at %s a name became markup: %s", p.eval("location.hash"), got)
		}
	}
	shows("#notices", names[1], "failing"+names[0])
	shows("#headline", names[1])
	shows("#pools", "@fleet")
	p.press("#notices", "Resume")
	p.until("!document.getElementById('notices').innerText.includes('Paused')")
	for _, by := range []string{"Feature", "Model", "Tenant"} {
		p.press("#tabs", "Usage")
		p.press("#usage-choices", by)
		p.sees("#usage-title", "by "+strings.ToLower(by))
		shows("#usage-table td", names...)
		p.drawn("usage-chart")
	}
	p.press("#tabs", "Batch tier")
	shows("#tier-queues td", "batched"+names[0])
	p.press("#tabs", "Try a prompt")
	shows("#prompt-form", "Send")

	p.press("#tabs", "Keys")
	shows("#key-list td", names...)
	p.press("#key-list tr:last-child", "Revoke…")
	shows("#confirm", names[0])
	p.press("#confirm", "Back")
	p.press("#keys-view", "Make a key…")
	shows("#key", "Make key")
	p.press("#key", "Close")

	p.press("#tabs", "Tenants")
	shows("#tenant-list td", names...)
	for _, name := range []string{names[0], names[6], names[7]} {
		p.eval(fmt.Sprintf("document.getElementById(%q).click()", "tenant:"+name))
		shows("#tenant", name)
		p.press("#tenant", "Close")
	}

	for _, list := range []struct{ tab, name string }{{"Calls", "call"}, {"Jobs", "job"}} {
		p.press("#tabs", list.tab)
		shows("#"+list.name+"-list td", names...)
		for i, name := range names {
			p.fill("#"+list.name+"-filters", "feature", name)
			p.until(fmt.Sprintf("[...document.querySelectorAll('#%s-list [data-job]')].map((a) => a.dataset.job).join() === %q", list.name, jobs[i].ID))
		}
	}
	p.visit("#jobs?job=" + jobs[0].ID)
	shows("#job pre", `"note": "`+names[0], `"content": "`+names[0])
	shows("#job li code", names[0])
	p.visit("#jobs?job=" + jobs[len(jobs)-1].ID)
	shows("#job li code", names[len(names)-1])
}
