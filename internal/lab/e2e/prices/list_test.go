package prices

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func sluice(t *testing.T, args ...string) string {
	t.Helper()
	command := exec.Command(testbed.Binary(t), args...)
	command.Env = testbed.Environ()
	output, err := command.CombinedOutput()
	testbed.Check(t, fmt.Sprintf("sluice %s: %s", args, output), err)
	return string(output)
}

func wantLines(t *testing.T, output string, patterns ...string) {
	t.Helper()
	for _, pattern := range patterns {
		if !regexp.MustCompile(strings.ReplaceAll(pattern, " ", " +")).MatchString(output) {
			t.Errorf("nothing matches %q in:\n%s", pattern, output)
		}
	}
}

func notes(client *testbed.Client) string { return strings.Join(client.Status().Notes, "\n") }

func TestAListThatCannotBeReadLeavesTheLastInForce(t *testing.T) {
	t.Parallel()
	var served atomic.Value
	served.Store(madeUpList)
	source := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, served.Load()) }))
	defer source.Close()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) { call.Status(http.StatusOK, nil, chatAnswer(smallUsage)) })
	process := testbed.Serve(t, fmt.Sprintf(twoAPIs, source.URL+"/list.json?token=hidden", provider.URL))
	client, calls := process.Client().Model("gpt"), 0
	wantCost := func(when string, usd float64) {
		t.Helper()
		client.With(api.HeaderFeature, when).Chat("hi").Want(http.StatusOK)
		calls++
		for _, row := range client.Usage(calls, "feature") {
			if *row.Feature == when && row.CostUSD != usd {
				t.Errorf("%s: booked $%v, want $%v", when, row.CostUSD, usd)
			}
		}
	}
	wantCost("at first", 0.003)

	served.Store(madeUpList[:100])
	process.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "status to say so", func() bool { return strings.Contains(notes(client), "list.json cannot be read: it is cut off") })
	wantCost("with a broken list", 0.003)

	process.Stop()
	process.Restart()
	wantCost("after a restart", 0.003)
	wantLines(t, notes(client), "cannot be read.* stays in force")
	if failed := client.Metrics().Sum("sluice_price_list_failed"); failed != 1 {
		t.Errorf("sluice_price_list_failed is %v", failed)
	}
	if strings.Contains(process.Logs()+string(client.Get("/v1/status").Body), "hidden") {
		t.Error("the URL's token is shown")
	}

	served.Store(strings.Replace(madeUpList, "2e-6", "4e-6", 1))
	process.Signal(syscall.SIGHUP)
	testbed.Eventually(t, "the note to go", func() bool { return !strings.Contains(notes(client), "price list") })
	wantCost("with a new list", 0.005)
}

func TestPricesNamesEachFiguresSourceAndTheModelsWithNone(t *testing.T) {
	t.Parallel()
	process := testbed.Serve(t, fmt.Sprintf(twoAPIs, listFile(t), "http://127.0.0.1:1"))
	for _, where := range [][]string{{"--url", process.URL}, {"--config", process.ConfigPath}} {
		wantLines(t, sluice(t, append(where, "prices")...),
			`anth typed standard 3 0 3 3.75 6 - - configuration`,
			`open deployed standard 2 10 2 2 4 10 4,096 price list: gpt`,
			`open gpt standard, over 272,000 4 15 `, `open gpt priority 5 20 `,
			`has 2 models`, `No price: open/mystery\.`)
	}
	if sheet := testbed.Decode[api.Prices](process.Client().Get("/v1/prices?model=claude"), http.StatusOK); len(sheet.Data) != 1 || sheet.Data[0].Rates[0].Input != 3 {
		t.Errorf("for one name, got %+v", sheet.Data)
	}
	process.Client().Get("/v1/prices?model=unknown").Want(http.StatusNotFound)
}

func TestABudgetInDollarsOverAModelWithNoPriceIsWarnedOf(t *testing.T) {
	t.Parallel()
	const plans = `
plans:
  anything: {budget: {monthly_usd: 5}}
  confined: {budget: {daily_usd: 5}, models: [gpt, "cl*"]}
  tokens: {budget: {daily_tokens: 5}}
`
	list := listFile(t)
	process := testbed.Serve(t, fmt.Sprintf(twoAPIs, list, "http://127.0.0.1:1")+plans)
	beside := writeFile(t, filepath.Join(filepath.Dir(list), "sluice.yaml"), fmt.Sprintf(twoAPIs, "prices.json", "http://127.0.0.1:1")+plans)
	for _, output := range []string{sluice(t, "check", "--config", beside), sluice(t, "status", "--url", process.URL)} {
		wantLines(t, output, `plan "anything" has a budget in dollars.* no price: open/mystery\.`)
		if warnings := strings.Count(output, "has a budget in dollars"); warnings != 1 {
			t.Errorf("got %d warnings, want 1:\n%s", warnings, output)
		}
	}
	writeFile(t, beside, "price_list: missing.json\n"+testbed.OneProvider("http://127.0.0.1:1", "")+plans)
	wantLines(t, sluice(t, "check", "--config", beside), `missing.json cannot be read`, `"anything".*main/\*`, `"confined".*main/cl\*, main/gpt`)
}
