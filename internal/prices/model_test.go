package prices

import (
	"math"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// madeUp has entries of the shapes that real lists have. Its rates are easy to work with by hand.
const madeUp = `{
  "plain": {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5},
  "tiers": {"input_cost_per_token": 2e-6, "output_cost_per_token": 1e-5, "cache_read_input_token_cost": 2e-7,
    "input_cost_per_token_batches": 2e-6, "output_cost_per_token_batches": 1e-5,
    "input_cost_per_token_priority": 5e-6, "output_cost_per_token_priority": 2e-5,
    "input_cost_per_token_above_100k_tokens": 4e-6, "output_cost_per_token_above_100k_tokens": 1.5e-5,
    "input_cost_per_token_above_100k_tokens_flex": 3e-6,
    "search_context_cost_per_query": {"search_context_size_low": 0.005, "search_context_size_medium": 0.01}},
  "writes": {"input_cost_per_token": 4e-6, "output_cost_per_token": 2e-5, "cache_creation_input_token_cost": 5e-6,
    "cache_creation_input_token_cost_above_1hr": 7e-6, "input_cost_per_token_above_200k_tokens": 8e-6,
    "cache_creation_input_token_cost_above_1hr_above_200k_tokens": 2e-5, "provider_specific_entry": {"us": 1.5, "fast": 2}},
  "speaks": {"input_cost_per_token": 1e-6, "output_cost_per_token": 2e-6, "input_cost_per_audio_token": 3e-5,
    "output_cost_per_audio_token": 6e-5, "output_cost_per_reasoning_token": 4e-6, "input_cost_per_token_cache_hit": 5e-7,
    "search_context_cost_per_query": {"search_context_size_medium": 0.03}, "web_search_billing_unit": "per_prompt"},
  "steps": {"mode": "chat", "tiered_pricing": [
    {"range": [0, 32000.0], "input_cost_per_token": 1e-6, "output_cost_per_token": 5e-6},
    {"range": [32000.0, 128000.0], "input_cost_per_token": 2e-6, "output_cost_per_token": 9e-6}]}
}`

func mustParse(t *testing.T, text string) List {
	t.Helper()
	list, err := Parse(strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return list
}

func TestCost(t *testing.T) {
	list := mustParse(t, madeUp)
	on := func(tier string) Details { return Details{Tier: tier} }
	compacted := Details{Iterations: &[]Usage{{Input: 90_000, Output: 100}, {Input: 110_000, Output: 10}}}
	for name, c := range map[string]struct {
		model      string
		used       Usage
		usd, saved float64 // in millionths of a dollar
	}{
		"cache rates default to the input's": {"plain", Usage{Input: 1000, Output: 10, CacheRead: 100, CacheWrite: 100}, 2100, 0},
		"an hour's write defaults to double": {"plain", Usage{Input: 1000, CacheWrite: 1000, Details: Details{CacheWrite1h: 400}}, 600*2 + 400*4, 0},
		"flex defaults to half":              {"plain", Usage{Input: 1000, Output: 10, Details: on(Flex)}, 1050, 1050},
		"batch defaults to half":             {"plain", Usage{Input: 1000, Output: 10, Details: on(Batch)}, 1050, 1050},
		"priority defaults to standard":      {"plain", Usage{Input: 1000, Output: 10, Details: on(Priority)}, 2100, 0},
		"a batch with no discount":           {"tiers", Usage{Input: 1000, Output: 10, CacheRead: 500, Details: on(Batch)}, 1000 + 100 + 100, 0},
		"cache reads follow the tier":        {"tiers", Usage{Input: 1000, Output: 10, CacheRead: 500, Details: on(Priority)}, 2500 + 250 + 200, 0},
		"at the threshold":                   {"tiers", Usage{Input: 100_000, Output: 10}, 200_000 + 100, 0},
		"past it, with cache reads":          {"tiers", Usage{Input: 100_001, Output: 10, CacheRead: 100_000}, 4 + 40_000 + 150, 0},
		"long, on flex":                      {"tiers", Usage{Input: 200_000, Output: 10, Details: on(Flex)}, 600_000 + 75, 200_000 + 75},
		"long, on priority":                  {"tiers", Usage{Input: 200_000, Output: 10, Details: on(Priority)}, 2_000_000 + 300, 0},
		"searches are not halved":            {"tiers", Usage{Input: 1000, Details: Details{Tier: Flex, Searches: 3}}, 1000 + 30_000, 1000},
		"each iteration has its own length":  {"tiers", Usage{Input: 200_000, Output: 110, Details: compacted}, 180_000 + 1000 + 440_000 + 150, 0},
		"both lifetimes":                     {"writes", Usage{Input: 300, CacheWrite: 300, Details: Details{CacheWrite1h: 200}}, 500 + 1400, 0},
		"both lifetimes, long":               {"writes", Usage{Input: 300_000, Output: 1, CacheWrite: 300_000, Details: Details{CacheWrite1h: 200_000}}, 1e6 + 4e6 + 20, 0},
		"factors multiply":                   {"writes", Usage{Input: 100, Details: Details{Tier: Batch, Fast: true, InUS: true}}, 600, 600},
		"audio and reasoning":                {"speaks", Usage{Input: 100, Output: 100, CacheRead: 20, Reasoning: 50, Details: Details{AudioInput: 10, AudioOutput: 10}}, 70 + 10 + 300 + 80 + 200 + 600, 0},
		"one fee for a prompt's searches":    {"speaks", Usage{Details: Details{Searches: 4}}, 30_000, 0},
		"the first range":                    {"steps", Usage{Input: 1000, Output: 10}, 1050, 0},
		"the second range":                   {"steps", Usage{Input: 40_000, Output: 10}, 80_090, 0},
		"no price":                           {"unknown", Usage{Input: 1000, Details: Details{Searches: 1}}, 0, 0},
	} {
		got := list[c.model].Cost(c.used)
		if math.Abs(got.USD*million-c.usd) > 1e-6 || math.Abs(got.Saved*million-c.saved) > 1e-6 {
			t.Errorf("%s: costs %v and saves %v, want %v and %v", name, got.USD*million, got.Saved*million, c.usd, c.saved)
		}
	}
}

func TestLargestIsReachedByTheDearestTokens(t *testing.T) {
	list := mustParse(t, madeUp)
	anthropics := list["plain"]
	anthropics.ChargesWrites = true
	for name, c := range map[string]struct{ got, want float64 }{
		"plain":               {list["plain"].Largest(1000, 100), 2000 + 1000},
		"writes are charged":  {anthropics.Largest(1000, 100), 4000 + 1000},
		"short":               {list["tiers"].Largest(1000, 100), 2000 + 1000},
		"long":                {list["tiers"].Largest(200_000, 100), 800_000 + 1500},
		"asks for priority":   {list["tiers"].LargestPremium(1000, 100), 5000 + 2000},
		"an hour, in the US":  {list["writes"].Largest(1000, 100), (7000 + 2000) * 1.5},
		"and at a fast speed": {list["writes"].LargestPremium(1000, 100), (7000 + 2000) * 3},
	} {
		if math.Abs(c.got*million-c.want) > 1e-6 {
			t.Errorf("%s: got %v, want %v", name, c.got*million, c.want)
		}
	}
}

func TestNoCallCostsLessThanNothingOrMoreThanLargest(t *testing.T) {
	list := mustParse(t, madeUp)
	rapid.Check(t, func(t *rapid.T) {
		m := list[rapid.SampledFrom([]string{"plain", "tiers", "writes", "speaks", "steps"}).Draw(t, "model")]
		m.ChargesWrites = true
		count := func(name string, most int64) int64 { return rapid.Int64Range(-5, max(most, 0)).Draw(t, name) }
		u := Usage{Input: count("input", 400_000), Output: count("output", 50_000)}
		u.CacheRead = count("read", u.Input)
		u.CacheWrite = count("write", u.Input-max(u.CacheRead, 0))
		u.CacheWrite1h, u.AudioInput = count("hour", 400_000), count("audio in", 400_000)
		u.Reasoning, u.AudioOutput = count("reasoning", 50_000), count("audio out", 50_000)
		u.Tier = rapid.SampledFrom([]string{"", Batch, Flex, Priority}).Draw(t, "tier")
		u.Fast, u.InUS = rapid.Bool().Draw(t, "fast"), rapid.Bool().Draw(t, "us")
		largest := m.Largest
		if u.Fast || u.Tier == Priority {
			largest = m.LargestPremium
		}
		cost, most := m.Cost(u), largest(max(u.Input, 0), max(u.Output, 0))
		if cost.USD < 0 || cost.Saved < 0 || cost.USD > most*(1+1e-9) {
			t.Fatalf("costs %+v, and the largest is %v", cost, most)
		}
	})
}
