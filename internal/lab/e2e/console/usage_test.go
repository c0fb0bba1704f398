package console

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	downloads "github.com/chromedp/cdproto/browser"
	"github.com/chromedp/chromedp"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestUsageShowsCostByProviderAndDownloadsIt(t *testing.T) {
	t.Parallel()
	browser(t)
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Reply("one", "two", "three") })
	sluice := testbed.Serve(t, strings.ReplaceAll(`
providers:
  dear: {base_url: URL, models: {m: {price: {input: 0, output: 500000}}}}
  free: {base_url: URL}
models: {dear: [{provider: dear, model: m}], free: [{provider: free}]}
`, "URL", provider.URL+"/v1"))
	for _, model := range []string{"dear", "dear", "free"} {
		sluice.Client().Model(model).Chat("hello")
	}
	sluice.Client().Usage(3)

	p := open(t, sluice.URL+"/#usage?show=cost&by=provider&over=30+days")
	p.sees("#usage-title", "Cost per day, by provider")
	p.sees("#usage-table tbody tr:first-child", "dear")
	p.sees("#usage-table tbody tr:first-child", "$3.00")
	p.sees("#usage-table", "leaves out 1 request")
	p.drawn("usage-chart")
	p.until("decodeURIComponent(document.getElementById('usage-chart').src).includes('>$4<')") // the axis that three dollars need

	folder := t.TempDir()
	_, err := chromedp.CallBrowser(p.ctx, downloads.SetDownloadBehavior, downloads.SetDownloadBehaviorParams{Behavior: "allow", DownloadPath: folder})
	testbed.Check(t, "allow downloads", err)
	p.press("#usage-view", "Download CSV")
	testbed.Eventually(t, "the report to be downloaded", func() bool {
		report, _ := os.ReadFile(filepath.Join(folder, "sluice-usage-by-provider.csv"))
		return strings.HasPrefix(string(report), "provider,day,requests") && strings.Contains(string(report), "\ndear,")
	})
}

func TestUsageHasAnyRangeExactFiguresAndMarkedEstimates(t *testing.T) {
	t.Parallel()
	browser(t)
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		usage := map[string]string{"counted": `, "usage": {"prompt_tokens": 1234567, "completion_tokens": 1}`}[call.Prompt]
		call.Status(http.StatusOK, nil, `{"choices": [{"message": {"role": "assistant", "content": "ok"}}]`+usage+"}")
	})
	sluice := testbed.Serve(t, "providers: {main: {base_url: '"+provider.URL+"/v1', models: {test-model: {price: {input: 1, output: 0}}}}}\nmodels: {'*': [{provider: main}]}")
	client := sluice.Client()
	client.Tenant("acme").Chat("counted")
	client.Tenant("globex").Chat("not counted")
	day := *client.Usage(2, "day")[0].Day

	p := open(t, sluice.URL+"/#usage")
	p.press("#usage-choices", "Today")
	p.until("location.hash.includes('today')")
	if day == time.Now().UTC().Format(time.DateOnly) { // or midnight has just passed
		p.until(fmt.Sprintf("document.querySelector('#usage-range [name=from]').value === %q", day+"T00:00"))
		p.sees("#usage-table tr", "1,234,567\t1\t$1.234567")
	}
	for _, c := range []struct{ until, want string }{{day + "T00:00", "No usage in this range"}, {"2200-01-01T00:00", "1,234,567\t1\t$1.234567"}} {
		p.fill("#usage-range", "from", "2020-02-03T04:05")
		p.fill("#usage-range", "to", c.until)
		p.press("#usage-range", "Show this range")
		p.sees("#usage-table", c.want)
	}
	p.sees("#usage-table tr:nth-child(2)", "≈ $0.0000")
	p.sees("#usage-figures", "≈ $1.2345")
	p.sees("#usage-table", "≈ marks an estimate: the provider reported no tokens for 1 request.")
}
