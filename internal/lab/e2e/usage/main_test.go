package usage

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

func TestMain(m *testing.M) { testbed.Main(m) }

// twoProviders serves "smart" from main and then backup, and each provider alone under its own name.
// At these prices a cost is a whole number of millionths of a dollar.
const twoProviders = `
providers:
  main: {base_url: "%[1]s/v1", limits: {concurrency: 64}, models: {big: {price: {input: 100, output: 200}}}}
  backup: {base_url: "%[1]s/v1", limits: {concurrency: 64}, models: {small: {price: {input: 1, output: 2}}}}
  claude:
    api: anthropic
    base_url: "%[1]s"
    limits: {concurrency: 64}
    models: {sonnet: {price: {input: 3, output: 15, cache_read: 1, cache_write: 4}}}
models:
  smart: [{provider: main, model: big}, {provider: backup, model: small}]
  claude: [{provider: claude, model: sonnet}]
  unpriced: [{provider: backup}]
  test-model: [{provider: backup, model: small}]
`

// Every whole answer of answerUnlessMain reports these tokens.
const inputTokens, outputTokens = 11, 7

func answerUnlessMain(call *testbed.Call) {
	if call.Model == "big" {
		call.Status(http.StatusInternalServerError, nil, `{}`)
		return
	}
	call.Status(http.StatusOK, nil, fmt.Sprintf(`{"choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],`+
		`"usage":{"prompt_tokens":%d,"completion_tokens":%d}}`, inputTokens, outputTokens))
}

func serve(t *testing.T, moreConfig string, options ...testbed.Option) (*testbed.Sluice, *testbed.Provider) {
	provider := testbed.NewProvider(t)
	provider.Handle(answerUnlessMain)
	return testbed.Serve(t, fmt.Sprintf(twoProviders, provider.URL)+moreConfig, options...), provider
}

func onPostgres(database *postgres.Server) string {
	return fmt.Sprintf("database: {url: %q}\n", database.URL())
}

// onBothDatabases runs a test with the configuration that chooses each.
func onBothDatabases(t *testing.T, test func(t *testing.T, database string)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) { t.Parallel(); test(t, "") })
	t.Run("postgres", func(t *testing.T) { t.Parallel(); test(t, onPostgres(postgres.Start(t))) })
}

func equal[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

// refused checks an error reply, whose message must name the cause.
func refused(t *testing.T, reply testbed.Reply, code api.Code, cause string) {
	t.Helper()
	if reply.Status != code.Status || reply.ErrorCode() != code.Name || !strings.Contains(reply.Get("error.message").Str, cause) {
		t.Errorf("got %d %.300s, want %d %s naming %q", reply.Status, reply.Body, code.Status, code.Name, cause)
	}
}

func report(client *testbed.Client, query string) []api.UsageRow {
	return testbed.Decode[api.UsageReport](client.Get("/v1/usage?"+query), http.StatusOK).Data
}

// sums is the part of a row that most tests compare.
type sums struct {
	requests, input, output int64
	cost                    float64
}

func sumsOf(row api.UsageRow) sums {
	return sums{row.Requests, row.InputTokens, row.OutputTokens, row.CostUSD}
}

// onBackup is what that many of answerUnlessMain's answers come to.
func onBackup(requests int64) sums {
	return sums{requests, requests * inputTokens, requests * outputTokens, float64(requests*(inputTokens+2*outputTokens)) / 1e6}
}

// settled returns the totals once that many requests are booked and no event waits.
func settled(t *testing.T, client *testbed.Client, requests int) api.UsageRow {
	t.Helper()
	client.Usage(requests)
	testbed.Eventually(t, "an empty usage stream", func() bool { return client.Status().UsageBacklog == 0 })
	return report(client, "")[0]
}
