//go:build screenshots

package console

import (
	"flag"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/simulator"
)

var folder = flag.String("screenshots", os.TempDir(), "the folder for the pictures")

const scene = `
providers:
  openai:
    base_url: %[1]s/v1
    batch: {gather: 3s, poll: 1s}
    models: {gpt-5: {limits: {rpm: 240, tpm: 200000}, price: {input: 1.25, output: 10}}}
  anthropic:
    api: anthropic
    base_url: %[2]s/v1
    models: {claude-sonnet: {limits: {rpm: 300, input_tpm: 80000, output_tpm: 30000}, price: {input: 3, output: 15}}}
  east: {base_url: %[3]s/v1, limits: {concurrency: 4}, models: {qwen: {price: {input: 0, output: 0}}}}
  west: {base_url: %[3]s/v1, limits: {concurrency: 4}, models: {qwen: {price: {input: 0, output: 0}}}}
pools:
  fleet: {members: [{provider: east}, {provider: west}]}
models:
  smart: [{provider: openai, model: gpt-5}]
  thrifty: [{provider: openai, model: gpt-5, tier: batch, max_wait: 6h}, {provider: openai, model: gpt-5}]
  writer: [{provider: anthropic, model: claude-sonnet}, {provider: openai, model: gpt-5}]
  fast: [{pool: fleet, model: qwen}]
plans:
  free: {budget: {monthly_usd: 0.12}, limits: {rpm: 600, concurrency: 4}}
  pro: {budget: {daily_usd: 20, monthly_usd: 500}}
tenants: {acme: {plan: pro}, globex: {plan: pro}, initech: {plan: free}}
admin_key: ` + adminKey

// TestScreenshots pictures the console empty, under simulated load, during an outage, and with its edge gone.
func TestScreenshots(t *testing.T) {
	failing := testbed.NewProvider(t)
	failing.Handle((*testbed.Call).Simulate)
	slow := func() string {
		return testbed.Simulate(t, simulator.Options{Latency: 1200 * time.Millisecond, AnswerTokens: 120, Batch: simulator.BatchOptions{Time: 12 * time.Second}}).URL
	}
	sluice := testbed.Serve(t, fmt.Sprintf(scene, slow(), failing.URL, slow()))
	p := open(t, sluice.URL)
	p.sees("#login", "Sign in")
	p.picture("login")
	p.signIn(adminKey)
	p.pictures("empty", "overview", "tier")

	client, random := sluice.Client().Key(adminKey), rand.New(rand.NewPCG(1, 2))
	client.Post("/v1/keys", api.Key{Name: "web app", Tenant: "acme", Models: &[]string{"smart", "gpt-*-mini"}, MaxPriority: "high"}).Want(http.StatusCreated)
	client.Post("/v1/keys", api.Key{Name: "on call", Admin: true}).Want(http.StatusCreated)
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	submit := func(n int, model, priority string) {
		for range n {
			client.Model(model).Priority(priority).Tenant(pick("acme", "acme", "acme", "globex", "globex", "initech", "hooli")).
				With(api.HeaderFeature, pick("chat", "summaries", "search")).Submit(strings.Repeat("word ", 50+random.IntN(200)), `"max_tokens":400`)
		}
	}
	load := func(seconds int) {
		for second := range seconds {
			next := time.After(time.Second)
			submit(random.IntN(2), "smart", "high")
			submit(1+random.IntN(4), "smart", "normal")
			submit(1+random.IntN(2), "writer", "normal")
			submit(2+random.IntN(4), "fast", "normal")
			submit(2, "thrifty", "low")
			if second == 12 || second == 44 {
				submit(40, "smart", "low")
			}
			<-next
		}
	}
	p.visit("#overview")
	load(60)
	p.save("console", 1280, 1120, "light") // for the manual
	p.pictures("load", "overview", "tier", "jobs", "calls", "usage", "tenants", "keys")
	p.press("#keys-view", "Make a key…")
	p.picture("key-form")
	p.press("#key", "Close")
	p.visit("#tenants")
	p.press("#tenant-list", "Change…")
	p.sees("#tenant", "Save")
	p.picture("tenant-form")
	p.press("#tenant", "Close")

	failing.Handle(func(call *testbed.Call) {
		call.Status(http.StatusBadGateway, map[string]string{"Request-Id": "req_011"}, "{}")
	})
	p.visit("#prompt")
	for field, value := range map[string]string{"model": "writer", "priority": "urgent", "text": "Explain a sluice gate."} {
		p.fill("#prompt-form", field, value)
	}
	p.press("#prompt-form", "Send")
	p.sees("#answer-steps li", "502")
	p.picture("prompt")
	p.visit("#calls?job=" + p.eval("document.querySelector('#answer-facts code').textContent"))
	p.sees("#job li", "502")
	p.picture("record")

	client.Pause(api.Pause{Priority: "low"})
	load(8)
	p.pictures("outage", "overview", "jobs")
	p.press("#jobs-view", "Cancel matching")
	p.sees("#confirm", "Cancel")
	p.picture("confirm")
	p.press("#confirm", "Back")
	sluice.Kill()
	p.sees("#trouble", "stale")
	p.picture("stale")
}

func (p *page) pictures(name string, views ...string) {
	for _, view := range views {
		p.visit("#" + view)
		p.picture(name + "-" + view)
	}
}

// picture saves what the page shows, light and dark, wide and narrow.
func (p *page) picture(name string) {
	for _, scheme := range []string{"light", "dark"} {
		p.save(name+"-narrow-"+scheme, 390, 1800, scheme)
		p.save(name+"-wide-"+scheme, 1280, 1120, scheme)
	}
}

func (p *page) save(name string, width, height int64, scheme string) {
	p.do(chromedp.EmulateViewport(width, height))
	p.prefer(scheme)
	p.refresh()
	time.Sleep(500 * time.Millisecond) // the charts are drawn anew
	png, err := run(p, chromedp.CaptureScreenshot())
	testbed.Check(p.t, "take a screenshot", err)
	testbed.Check(p.t, "save it", os.WriteFile(filepath.Join(*folder, name+".png"), png, 0o644))
}
