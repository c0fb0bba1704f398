package wire

import "github.com/tidwall/gjson"

// Usage is what a call used, in tokens. Input includes CacheRead and CacheWrite, and Output includes Reasoning.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning int64
	// Reported says that the counts are the provider's, and not estimates.
	Reported bool
}

// merge applies a usage object of that endpoint. Streams repeat their counts, so a new count replaces the earlier
// one, unless it is missing or zero.
func (u *Usage) merge(e Endpoint, usage gjson.Result) {
	if !usage.IsObject() {
		return
	}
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
		case "completion_tokens_details", "output_tokens_details":
			setCount(&u.Reasoning, value.Get("reasoning_tokens"))
			setCount(&u.Reasoning, value.Get("thinking_tokens"))
		case "prompt_tokens_details", "input_tokens_details":
			setCount(&u.CacheRead, value.Get("cached_tokens"))
			setCount(&u.CacheWrite, value.Get("cache_write_tokens"))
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
	// Some servers fill in zeros where they do not count.
	u.Reported = u.Input+u.Output > 0
}

func setCount(count *int64, value gjson.Result) {
	const implausible = 1e10
	if value.Num >= 1 && value.Num < implausible {
		*count = int64(value.Num)
	}
}
