package prices

import (
	"fmt"
	"math"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
)

func TestMain(m *testing.M) { testbed.Main(m) }

const madeUpList = `{
  "gpt": {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "max_output_tokens": 4096,
    "input_cost_per_token_priority": 5e-6, "output_cost_per_token_priority": 2e-5,
    "input_cost_per_token_above_272k_tokens": 4e-6, "output_cost_per_token_above_272k_tokens": 1.5e-5,
    "search_context_cost_per_query": {"search_context_size_medium": 0.01}},
  "claude": {"input_cost_per_token": 3e-6, "output_cost_per_token": 1.5e-5,
    "input_cost_per_token_above_200k_tokens": 6e-6, "search_context_cost_per_query": {"search_context_size_medium": 0.01}}
}`

const twoAPIs = `
price_list: %q
providers:
  open: {base_url: "%[2]s/v1", limits: {concurrency: 8}, models: {deployed: {price_as: gpt}}}
  anth: {api: anthropic, base_url: %[2]q, limits: {concurrency: 8}, models: {typed: {price: {input: 3, cache_write: 3.75}}}}
models:
  gpt: [{provider: open}]
  deployed: [{provider: open}]
  mystery: [{provider: open}]
  claude: [{provider: anth}]
  typed: [{provider: anth}]
`

func writeFile(t *testing.T, path, text string) string {
	t.Helper()
	testbed.Check(t, "write a file", os.WriteFile(path, []byte(text), 0o600))
	return path
}

func listFile(t *testing.T) string {
	return writeFile(t, filepath.Join(t.TempDir(), "prices.json"), madeUpList)
}

func chatAnswer(fields string) string {
	return `{"choices":[{"index":0,"message":{"role":"assistant","content":"hi"},"finish_reason":"stop"}],` + fields + `}`
}

func messageAnswer(usage string) string {
	return `{"type":"message","role":"assistant","content":[{"type":"text","text":"hi"}],"stop_reason":"end_turn","usage":{` + usage + `}}`
}

func responseAnswer(items, fields string) string {
	return `{"object":"response","status":"completed","output":[` + items + `],"usage":{"input_tokens":1000,"output_tokens":100}` + fields + `}`
}

func events(data ...string) string { return "data: " + strings.Join(data, "\n\ndata: ") + "\n\n" }

const (
	chat, messages, responses = "/v1/chat/completions", "/v1/messages", "/v1/responses"

	smallUsage = `"usage":{"prompt_tokens":1000,"completion_tokens":100}`
	search     = `{"type":"web_search_call","status":"completed","action":{"type":"search"}}`
	openPage   = `{"type":"web_search_call","status":"completed","action":{"type":"open_page"}}`
	compaction = `"input_tokens":23000,"output_tokens":1000,"iterations":[` +
		`{"type":"compaction","input_tokens":180000,"output_tokens":3500},{"type":"message","input_tokens":23000,"output_tokens":1000}]`
)

func writes(brief, long int) string {
	return fmt.Sprintf(`"input_tokens":0,"output_tokens":0,"cache_creation_input_tokens":%d,`+
		`"cache_creation":{"ephemeral_5m_input_tokens":%d,"ephemeral_1h_input_tokens":%d}`, brief+long, brief, long)
}

func messageStream(start, end string) string {
	return events(`{"type":"message_start","message":{"usage":{`+start+`}}}`,
		`{"type":"content_block_start","index":0,"content_block":{"type":"text","text":"hi"}}`, `{"type":"content_block_stop","index":0}`,
		`{"type":"message_delta","delta":{"stop_reason":"end_turn"},"usage":{`+end+`}}`, `{"type":"message_stop"}`)
}

func TestACallCostsWhatItsProviderBills(t *testing.T) {
	t.Parallel()
	calls := map[string]struct {
		path, model, reply string
		usd                float64
	}{
		"five-minute writes":  {messages, "typed", messageAnswer(writes(10_000, 0)), 0.0375},
		"one-hour writes":     {messages, "typed", messageAnswer(writes(0, 20_000)), 0.12},
		"writes, in a stream": {messages, "typed", messageStream(writes(10_000, 20_000), `"cache_creation_input_tokens":30000,"output_tokens":1`), 0.1575},
		"writes, translated":  {chat, "typed", messageAnswer(writes(10_000, 20_000)), 0.1575},

		"standard":          {chat, "gpt", chatAnswer(`"service_tier":"default",` + smallUsage), 0.003},
		"by price_as":       {chat, "deployed", chatAnswer(smallUsage), 0.003},
		"flex":              {chat, "gpt", chatAnswer(smallUsage + `,"service_tier":"flex"`), 0.0015},
		"priority":          {chat, "gpt", chatAnswer(`"service_tier":"priority",` + smallUsage), 0.007},
		"flex, in a stream": {chat, "gpt", events(`{"service_tier":"flex","choices":[{"delta":{"content":"hi"},"finish_reason":"stop"}]}`, `{"choices":[],`+smallUsage+`}`, "[DONE]"), 0.0015},
		"Anthropic's batch": {messages, "claude", messageAnswer(`"input_tokens":1000,"output_tokens":100,"service_tier":"batch"`), 0.00225},
		"long context":      {chat, "gpt", chatAnswer(`"usage":{"prompt_tokens":300000,"completion_tokens":1000}`), 1.215},

		"Anthropic's searches": {messages, "claude", messageStream(`"input_tokens":1000`, `"output_tokens":100,"server_tool_use":{"web_search_requests":2}`), 0.0245},
		"searches among items": {responses, "gpt", responseAnswer(search+","+openPage+","+search, ""), 0.023},
		"searches as counted": {responses, "gpt", events(`{"type":"response.created","response":{"service_tier":"auto"}}`,
			`{"type":"response.completed","response":`+responseAnswer(search, `,"service_tier":"flex","tool_usage":{"web_search":{"num_requests":3}}`)+`}`), 0.0315},

		// Neither iteration is past the long-context threshold, although their sum is.
		"compaction":              {messages, "claude", messageAnswer(compaction), 0.6765},
		"compaction, in a stream": {messages, "claude", messageStream(`"input_tokens":180000`, compaction), 0.6765},
	}
	provider := testbed.NewProvider(t)
	client := testbed.Serve(t, fmt.Sprintf(twoAPIs, listFile(t), provider.URL)).Client()
	for name, c := range calls {
		provider.Handle(func(call *testbed.Call) { call.Status(http.StatusOK, nil, c.reply) })
		body := fmt.Sprintf(`{"model":%q,"stream":%t,"max_tokens":9,"messages":[{"role":"user","content":"hi"}]}`, c.model, strings.HasPrefix(c.reply, "data:"))
		client.With(api.HeaderFeature, name).Post(c.path, body).Want(http.StatusOK)
	}
	for _, row := range client.Usage(len(calls), "feature") {
		name := *row.Feature
		if math.Abs(row.CostUSD-calls[name].usd) > 1e-9 {
			t.Errorf("%s: booked $%v, want $%v", name, row.CostUSD, calls[name].usd)
		}
		if strings.HasPrefix(name, "compaction") && (row.InputTokens != 203_000 || row.OutputTokens != 4500) {
			t.Errorf("%s: booked %d and %d tokens, want those of both iterations", name, row.InputTokens, row.OutputTokens)
		}
	}
}

func TestABackgroundResponseIsRefusedWithTheCure(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle((*testbed.Call).Simulate)
	client := testbed.Serve(t, testbed.OneProvider(provider.URL, "")).Client()
	for _, field := range []string{`"background":true`, `"background":false,"Background":"true"`} {
		body := `{"model":"m","input":"hi",` + field + `}`
		for _, reply := range []testbed.Reply{client.Post(responses, body), client.Post("/v1/jobs", `{"url":"/v1/responses","body":`+body+`}`)} {
			if reply.Status != http.StatusBadRequest || !strings.Contains(reply.Get("error.message").Str, "POST /v1/jobs") {
				t.Errorf("%s: got %d %s", field, reply.Status, reply.Body)
			}
		}
	}
	client.Post(responses, `{"model":"m","input":"hi","background":false}`).Want(http.StatusOK)
	if calls := len(provider.Seen()); calls != 1 {
		t.Errorf("the provider got %d calls, want only the last", calls)
	}
}

func TestTheLedgerHasTheTierThatGeminiNamesAndWhatItSaved(t *testing.T) {
	t.Parallel()
	provider := testbed.NewProvider(t)
	provider.Handle(func(call *testbed.Call) {
		call.Status(http.StatusOK, map[string]string{"x-gemini-service-tier": "flex"}, chatAnswer(smallUsage))
	})
	client := testbed.Serve(t, fmt.Sprintf(twoAPIs, listFile(t), provider.URL)).Client().Model("gpt")
	client.Chat("held").Want(http.StatusOK)
	client.Submit("kept")
	if row := client.Usage(2, "tier")[0]; *row.Tier != "flex" || row.CostUSD != 0.003 || row.SavedUSD != 0.003 {
		t.Errorf("booked $%v on %s and saved $%v, want $0.003 on flex and as much saved", row.CostUSD, *row.Tier, row.SavedUSD)
	}
}
