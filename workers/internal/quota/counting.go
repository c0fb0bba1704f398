package quota

import (
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const (
	// proofsNeeded is how many replies in a row must show that max_tokens was not counted.
	proofsNeeded = 5
	// A max_tokens below minMeasurable is lost in the provider's rounding and refill.
	minMeasurable = 256
)

// Counting is how a provider counts tokens: as configured, unless its replies show that it ignores max_tokens.
type Counting struct {
	Configured config.TokenCounting
	proofs     int
}

// Learned reports whether the replies have overruled the configuration.
func (c *Counting) Learned() bool { return c.proofs >= proofsNeeded }

// InForce returns the way of counting to go by.
func (c *Counting) InForce() config.TokenCounting {
	if c.Learned() {
		return config.CountActual
	}
	return c.Configured
}

// Answered learns from an answer's rate-limit headers. If far fewer tokens than max_tokens are in use, the provider
// does not count max_tokens. More tokens in use prove nothing, since other calls may have used them.
func (c *Counting) Answered(size Size, reply wire.RateLimits) {
	allowed, missing := float64(size.MaxOutput), reply.TPM-reply.RemainingTokens
	switch {
	case c.Configured == config.CountActual || c.Learned():
	case reply.RemainingTokens < 0 || allowed < minMeasurable || allowed > reply.TPM:
	case missing <= 0: // the count may be from before this call
	case missing < 0.75*allowed:
		c.proofs++
	default:
		c.proofs = 0
	}
}

// Throttled returns to the configuration after a 429, since what was learned may have caused it.
func (c *Counting) Throttled() { c.proofs = 0 }
