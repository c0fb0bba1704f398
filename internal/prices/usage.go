package prices

// The service tiers whose rates may differ from the standard one, which has the empty name.
const (
	Batch    = "batch"
	Flex     = "flex"
	Priority = "priority"

	ultrafast = "ultrafast"
	balanced  = "balanced"
)

// TierNamed returns the tier that a reply's service_tier stands for. Any name without rates of its own, such as
// "default", is the standard tier.
func TierNamed(name string) string {
	for _, tier := range [...]string{Batch, Flex, Priority, ultrafast, balanced} {
		if name == tier {
			return tier // the constant, since name may point into a large body
		}
	}
	if name == "fast" {
		return Priority
	}
	return ""
}

// Usage is what one call is billed for. Input includes CacheRead and CacheWrite, and Output includes Reasoning.
type Usage struct {
	Input, Output, CacheRead, CacheWrite, Reasoning int64
	Details
}

// Details are the parts of a reply, beside its token counts, that change its price.
type Details struct {
	// Tier is what TierNamed returns.
	Tier string
	// CacheWrite1h and CacheWrite12h are the parts of CacheWrite that have those lifetimes.
	CacheWrite1h, CacheWrite12h int64
	// AudioInput and AudioOutput are parts of Input and Output.
	AudioInput, AudioOutput int64
	// Searches counts the web searches that the provider ran.
	Searches int64
	// Fast and InUS are Anthropic's speed and inference_geo.
	Fast, InUS bool
	// Iterations, if set, has the tokens of each time that the model ran, and the counts are their sum. Each has its
	// own prompt, which may or may not be long. It is a pointer so that a Usage can be compared.
	Iterations *[]Usage
}

// tokens puts each token under one kind. The counts come from a provider, and a wrong one must not turn into a credit.
func (u Usage) tokens() (counts [kinds]int64) {
	counts[input], counts[output] = max(u.Input, u.CacheRead+u.CacheWrite, 0), max(u.Output, 0)
	move := func(n int64, from, to kind) {
		counts[to] = min(max(n, 0), counts[from])
		counts[from] -= counts[to]
	}
	move(u.CacheRead, input, cacheRead)
	move(u.CacheWrite, input, cacheWrite)
	move(u.CacheWrite1h, cacheWrite, cacheWrite1h)
	move(u.CacheWrite12h, cacheWrite, cacheWrite12h)
	move(u.AudioInput, input, audioInput)
	move(u.Reasoning, output, reasoning)
	move(u.AudioOutput, output, audioOutput)
	return counts
}
