package quota

import (
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

const (
	// proofsNeeded is how many replies in a row must show that max_tokens was not counted.
	proofsNeeded = 5
	// A smaller max_tokens than leastTelling is lost in the provider's rounding and refill.
	leastTelling = 256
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

// Answered takes in the headers of an answer. A provider that counts max_tokens has just taken that much from what
// remains. If much less is missing, it does not count it. More proves nothing, since other calls may have used it.
func (c *Counting) Answered(size Size, reply wire.RateLimits) {
	allowed, missing := float64(size.MaxOutput), reply.TPM-reply.RemainingTokens
	switch {
	case c.Configured == config.CountActual || c.Learned():
	case reply.RemainingTokens < 0 || allowed < leastTelling || allowed > reply.TPM:
	case missing <= 0: // the count may be from before this call
	case missing < 0.75*allowed:
		c.proofs++
	default:
		c.proofs = 0
	}
}

// Throttled returns to the configuration after a 429, since what was learned may have caused it.
func (c *Counting) Throttled() { c.proofs = 0 }
