package console

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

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
