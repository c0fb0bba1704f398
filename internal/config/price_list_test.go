package config

import (
	"strings"
	"testing"

	"github.com/sluice-llm/sluice/internal/prices"
)

func TestAModelIsLookedUpUnderItsPrefixAndThenBare(t *testing.T) {
	c, err := parse(`
price_list: prices.json
providers:
  east: {api: azure, base_url: "http://127.0.0.1:1", models: {deployed: {price_as: azure/m}, typo: {price_as: nothing}}}
  quick: {base_url: "https://api.groq.com/openai/v1"}
  groq: {base_url: "http://127.0.0.1:1"}
  cloud: {api: anthropic, auth: google}
  proxied: {base_url: "http://127.0.0.1:1", price_prefix: groq/}
  local: {base_url: "http://127.0.0.1:1", models: {bare: {price: {input: 9}}, m: {max_output: 5}}}
`, Roles{Edge: true}, nil)
	if err != nil {
		t.Fatal(err)
	}
	const entry = `":{"input_cost_per_token":1e-6,"max_output_tokens":100}`
	list, err := prices.Parse(strings.NewReader(`{"` + strings.Join([]string{"m", "azure/m", "groq/m", "vertex_ai/m", "bare", "typo"}, entry+`,"`) + entry + "}"))
	if err != nil {
		t.Fatal(err)
	}
	c.ListedPrices.Set(list)
	for endpoint, want := range map[string]string{
		"east/m": "azure/m", "east/bare": "bare", "east/deployed": "azure/m", "east/typo": "", "east/other": "",
		"quick/m": "groq/m", "groq/m": "groq/m", "proxied/m": "groq/m", "cloud/m": "vertex_ai/m", "local/m": "m", "@pool/m": "",
	} {
		provider, model, _ := strings.Cut(endpoint, "/")
		equal(t, endpoint, c.PriceOf(provider, model).ListedAs, want)
	}
	equal(t, "a configured price", *c.Cost("local", "bare", 1e6, 0, 0, 0), 9.0)
	equal(t, "the list's max_output beside it", c.PriceOf("local", "bare").MaxOutput, int64(100))
	equal(t, "a configured max_output", c.PriceOf("local", "m").MaxOutput, int64(5))
}

func TestAConfiguredPriceHasTiersLongContextAndFees(t *testing.T) {
	m := mustParse(t, `
providers:
  p:
    models:
      m:
        price:
          {input: 2, output: 8, cache_read: 1, cache_write_1h: 5, web_search: 500, priority: {input: 4, output: 20},
           batch: {input: 2, output: 8}, long_context: {above: 1000000, input: 6, output: 9}}
`).PriceOf("p", "m")
	for _, c := range []struct {
		used prices.Usage
		want float64
	}{
		{prices.Usage{Input: 1e6, CacheWrite: 1e6, Details: prices.Details{CacheWrite1h: 1e6, Searches: 1}}, 5.5},
		{prices.Usage{Input: 1e6, CacheRead: 1e6, Output: 1e6, Details: prices.Details{Tier: prices.Priority}}, 2 + 20},
		{prices.Usage{Input: 1e6, Details: prices.Details{Tier: prices.Batch}}, 2},
		{prices.Usage{Input: 1e6, Details: prices.Details{Tier: prices.Flex}}, 1},
		{prices.Usage{Input: 2e6, Output: 1e6}, 12 + 9},
	} {
		equal(t, "the cost", m.Cost(c.used).USD, c.want)
	}
}

func TestMistakesInPricesAreNamed(t *testing.T) {
	model := func(settings string) string { return "providers: {p: {models: {m: {" + settings + "}}}}" }
	for text, want := range map[string]string{
		oneProvider + "price_list: ftp://127.0.0.1/list":        "price_list: must be a file's path",
		model("price_as: x"):                                    "there is no price_list",
		model("max_output: -1"):                                 "max_output: must not be negative",
		model("price: {cache_write_1h: -1}"):                    "cache_write_1h: must not be negative",
		model("price: {flex: {input: 1}}"):                      "flex: needs both input and output",
		model("price: {flex: {above: 1, input: 1, output: 1}}"): "is only for long_context",
		model("price: {long_context: {input: 1, output: 1}}"):   "long_context.above: must be above zero",
	} {
		if _, err := parse(text, AllRoles, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", text, err, want)
		}
	}
}
