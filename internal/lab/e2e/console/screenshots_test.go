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
    base_url: %s/v1
    models: {gpt-5: {limits: {rpm: 480, tpm: 200000}, price: {input: 1.25, output: 10}}}
  anthropic:
    api: anthropic
    base_url: %s/v1
    models: {claude-sonnet: {limits: {rpm: 300, input_tpm: 80000, output_tpm: 30000}, price: {input: 3, output: 15}}}
  local: {base_url: %s/v1, limits: {concurrency: 8}}
models:
  smart: [{provider: openai, model: gpt-5}]
  writer: [{provider: anthropic, model: claude-sonnet}]
  fast: [{provider: local, model: qwen}]
`

// TestScreenshots pictures the console empty, under simulated load and during an outage.
func TestScreenshots(t *testing.T) {
	failing := testbed.NewProvider(t)
	failing.Handle((*testbed.Call).Simulate)
	slow := func() string {
		return testbed.Simulate(t, simulator.Options{Latency: 1200 * time.Millisecond, AnswerTokens: 120}).URL
	}
	sluice := testbed.Serve(t, fmt.Sprintf(scene, slow(), failing.URL, slow()))
	p := open(t, sluice.URL)
	p.do(chromedp.EmulateViewport(1280, 760))
	p.picture("empty", "overview", "jobs", "usage", "prompt")

	client, random := sluice.Client(), rand.New(rand.NewPCG(1, 2))
	pick := func(from ...string) string { return from[random.IntN(len(from))] }
	submit := func(n int, model, priority string) {
		for range n {
			client.Model(model).Priority(priority).Tenant(pick("acme", "acme", "acme", "globex", "globex", "initech", "hooli")).
				With(api.HeaderFeature, pick("chat", "summaries", "search")).Submit(strings.Repeat("word ", 50+random.IntN(200)), `"max_tokens":120`)
		}
	}
	load := func(seconds int) {
		for second := range seconds {
			next := time.After(time.Second)
			submit(random.IntN(3), "smart", "urgent")
			submit(1+random.IntN(3), "smart", "high")
			submit(2+random.IntN(5), "smart", "normal")
			submit(1+random.IntN(3), "writer", "normal")
			submit(2+random.IntN(4), "fast", "normal")
			if second == 12 || second == 44 {
				submit(60, "smart", "low")
			}
			<-next
		}
	}
	load(70)
	p.picture("load", "overview", "usage", "jobs", "jobs?job="+client.Get("/v1/jobs?status=succeeded&limit=1").Get("last_id").Str)

	failing.Handle(func(call *testbed.Call) { call.Status(http.StatusBadGateway, nil, "{}") })
	client.Pause(api.Pause{Priority: "low"})
	load(15)
	p.do(chromedp.EmulateViewport(1280, 900))
	p.picture("outage", "overview")
}

func (p *page) picture(name string, places ...string) {
	for i, place := range places {
		for _, scheme := range []string{"light", "dark"} {
			p.eval(fmt.Sprintf("location.hash = %q", place))
			p.prefer(scheme)
			p.eval("dispatchEvent(new Event('refresh'))")
			time.Sleep(time.Second)
			png, err := run(p, chromedp.CaptureScreenshot())
			testbed.Check(p.t, "take a screenshot", err)
			testbed.Check(p.t, "save it", os.WriteFile(filepath.Join(*folder, fmt.Sprintf("%s-%d-%s.png", name, i+1, scheme)), png, 0o644))
		}
	}
	p.eval("location.hash = ''")
}
