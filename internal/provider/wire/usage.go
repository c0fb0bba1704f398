package wire

import (
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/prices"
)

// maxIterations is far above how often a provider runs its model for one call.
const maxIterations = 1000

// Usage is what a call used, in tokens. Input includes CacheRead and CacheWrite, and Output includes Reasoning.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning int64
	// Reported says that the counts are the provider's, and not estimates.
	Reported bool
	prices.Details
}

// Billed is the usage in the form that is priced.
func (u Usage) Billed() prices.Usage {
	return prices.Usage{Input: u.Input, Output: u.Output, CacheRead: u.CacheRead, CacheWrite: u.CacheWrite, Reasoning: u.Reasoning, Details: u.Details}
}

// mergeAnswer applies what a whole answer says of its usage.
func (u *Usage) mergeAnswer(e Endpoint, answer gjson.Result) {
	answer.ForEach(func(key, value gjson.Result) bool {
		u.mergeField(e, key.Str, value)
		return true
	})
}

// mergeField is mergeAnswer for one top-level field.
func (u *Usage) mergeField(e Endpoint, name string, value gjson.Result) {
	switch name {
	case "usage":
		u.merge(e, value)
	case "service_tier":
		u.setTier(value)
	case "tool_usage":
		setCount(&u.Searches, value.Get("web_search.num_requests"))
	case "output":
		if u.Searches == 0 {
			u.Searches = countSearches(value)
		}
	}
}

func (u *Usage) setTier(name gjson.Result) {
	if name.Str != "" {
		u.Tier = prices.TierNamed(name.Str)
	}
}

// countSearches counts the searches among a response's items. Opening a page, or looking through one, is free.
func countSearches(output gjson.Result) (searches int64) {
	const search = "web_search_call"
	if !strings.Contains(output.Raw, search) {
		return 0
	}
	output.ForEach(func(_, item gjson.Result) bool {
		action := item.Get("action.type").Str
		if item.Get("type").Str == search && item.Get("status").Str != "failed" && (action == "search" || action == "") {
			searches++
		}
		return true
	})
	return searches
}

// merge applies a usage object of that endpoint. Streams repeat their counts, so a new count replaces the earlier
// one, unless it is missing or zero.
func (u *Usage) merge(e Endpoint, usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
	u.mergeCounts(e, usage)
	if e == Messages {
		u.mergeIterations(usage.Get("iterations"))
	}
	// Some servers fill in zeros where they do not count.
	u.Reported = u.Input+u.Output > 0
}

func (u *Usage) mergeCounts(e Endpoint, usage gjson.Result) {
	input, total := u.Input, int64(0)
	if e.isAnthropic() {
		input -= u.CacheRead + u.CacheWrite
	}
	usage.ForEach(func(key, value gjson.Result) bool {
		switch key.Str {
		case "prompt_tokens", "input_tokens":
			setCount(&input, value)
		case "completion_tokens", "output_tokens":
			setCount(&u.Output, value)
		case "total_tokens":
			setCount(&total, value)
		case "cache_read_input_tokens":
			setCount(&u.CacheRead, value)
		case "cache_creation_input_tokens":
			setCount(&u.CacheWrite, value)
		default:
			u.mergeDetail(key.Str, value)
		}
		return true
	})
	switch {
	case e.isAnthropic():
		input += u.CacheRead + u.CacheWrite
	case input == 0:
		input = max(0, total-u.Output)
	case e != Embeddings:
		// Gemini counts thinking in the total alone.
		u.Output = max(u.Output, total-input)
	}
	u.Input = max(input, u.CacheRead+u.CacheWrite)
}

func (u *Usage) mergeDetail(name string, value gjson.Result) {
	switch name {
	case "completion_tokens_details", "output_tokens_details":
		setCount(&u.Reasoning, value.Get("reasoning_tokens"))
		setCount(&u.Reasoning, value.Get("thinking_tokens"))
		setCount(&u.AudioOutput, value.Get("audio_tokens"))
	case "prompt_tokens_details", "input_tokens_details":
		setCount(&u.CacheRead, value.Get("cached_tokens"))
		setCount(&u.CacheWrite, value.Get("cache_write_tokens"))
		setCount(&u.CacheWrite12h, value.Get("cache_write_tokens_details.ttl_12h_tokens"))
		setCount(&u.AudioInput, value.Get("audio_tokens"))
	case "cache_creation":
		var brief int64
		setCount(&brief, value.Get("ephemeral_5m_input_tokens"))
		setCount(&u.CacheWrite1h, value.Get("ephemeral_1h_input_tokens"))
		u.CacheWrite = max(u.CacheWrite, brief+u.CacheWrite1h)
	case "server_tool_use":
		setCount(&u.Searches, value.Get("web_search_requests"))
	case "service_tier":
		u.setTier(value)
	case "speed":
		u.Fast = u.Fast || value.Str == "fast"
	case "inference_geo":
		u.InUS = u.InUS || value.Str == "us"
	}
}

// mergeIterations makes the counts the sum of Anthropic's iterations. Its own counts leave out those that compacted
// the context, which it bills all the same.
func (u *Usage) mergeIterations(list gjson.Result) {
	var iterations []prices.Usage
	plain := true
	list.ForEach(func(_, item gjson.Result) bool {
		var one Usage
		one.mergeCounts(Messages, item)
		if one.Input+one.Output > 0 {
			iterations, plain = append(iterations, one.Billed()), plain && item.Get("type").Str == "message"
		}
		return len(iterations) < maxIterations
	})
	if len(iterations) > 1 || !plain {
		u.Iterations = new(iterations)
	}
	if u.Iterations == nil {
		return
	}
	u.Input, u.Output, u.CacheRead, u.CacheWrite = 0, 0, 0, 0
	for _, one := range *u.Iterations {
		u.Input, u.Output = u.Input+one.Input, u.Output+one.Output
		u.CacheRead, u.CacheWrite = u.CacheRead+one.CacheRead, u.CacheWrite+one.CacheWrite
	}
}

func setCount(count *int64, value gjson.Result) {
	const implausible = 1e10
	if value.Num >= 1 && value.Num < implausible {
		*count = int64(value.Num)
	}
}
