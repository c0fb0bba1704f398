package config

import (
	"cmp"
	"slices"
	"time"
)

// BatchTier is the tier of a target whose jobs go through the provider's batch API.
const BatchTier = "batch"

// Batch says how a provider's batch API is used. Zero means the default.
type Batch struct {
	// Gather is how long jobs gather for one remote batch. Longer makes fewer batches. Default 1m.
	Gather time.Duration `yaml:"gather"`
	// Poll is how often the provider is asked about each open batch. Default 30s, and 1m for Azure, which asks for that.
	Poll time.Duration `yaml:"poll"`
	// CancelWait is how long the finished lines of a cancelled batch are waited for. Shorter moves jobs on sooner,
	// and risks paying for those lines twice. Default 15m.
	CancelWait time.Duration `yaml:"cancel_wait"`
	// MaxLines and MaxBytes bound one remote batch. The defaults, 50,000 and 180MiB, suit every provider.
	MaxLines int      `yaml:"max_lines"`
	MaxBytes ByteSize `yaml:"max_bytes"`
	// MaxEnqueuedTokens bounds the input tokens of one model in all open batches. By default Sluice learns it from
	// the provider's refusals.
	MaxEnqueuedTokens int64 `yaml:"max_enqueued_tokens"`
}

// maxBatchLines is the most that any provider takes. It also bounds the memory for a batch's list of jobs.
const maxBatchLines = 100_000

// BatchOf returns a provider's batch settings, with their defaults.
func (c *Config) BatchOf(provider string) Batch {
	p := c.Providers[provider]
	b, poll := p.Batch, 30*time.Second
	if p.API == apiAzure {
		poll = time.Minute
	}
	b.Gather, b.Poll, b.CancelWait = cmp.Or(b.Gather, time.Minute), cmp.Or(b.Poll, poll), cmp.Or(b.CancelWait, 15*time.Minute)
	b.MaxLines, b.MaxBytes = cmp.Or(b.MaxLines, 50_000), cmp.Or(b.MaxBytes, 180<<20)
	return b
}

// UsesTier reports whether any target has that tier.
func (c *Config) UsesTier(tier string) bool {
	for _, targets := range c.Models {
		if slices.ContainsFunc(targets, func(t Target) bool { return t.Tier == tier }) {
			return true
		}
	}
	return false
}

func (v *validator) checkTier(at keyPath, t Target) {
	if t.Tier != "" {
		v.oneOf(at.to("tier"), t.Tier, BatchTier, FlexTier)
	}
	if t.Tier == FlexTier {
		v.checkFlex(at, t)
	}
	if t.Tier != BatchTier {
		return
	}
	p := v.Providers[t.Provider]
	switch {
	case t.Pool != "":
		v.add(at.to("tier"), "batch needs a provider, not a pool: a remote batch belongs to one account")
	case p.Auth == AuthGoogle || p.Auth == AuthAWS:
		v.add(at.to("tier"), "batch is for the APIs of OpenAI, Azure and Anthropic, which Vertex AI and Bedrock do not have")
	case p.API == apiAnthropic && slices.ContainsFunc(p.Dialects, func(d string) bool { return d != "messages" }):
		v.add(at.to("tier"), "Anthropic's batches take only messages, but the provider's dialects have others")
	}
}

func (v *validator) checkBatch(at keyPath, b Batch) {
	notNegative(v, at.to("gather"), b.Gather)
	notNegative(v, at.to("poll"), b.Poll)
	notNegative(v, at.to("cancel_wait"), b.CancelWait)
	notNegative(v, at.to("max_lines"), b.MaxLines)
	notNegative(v, at.to("max_bytes"), b.MaxBytes)
	notNegative(v, at.to("max_enqueued_tokens"), b.MaxEnqueuedTokens)
	if b.MaxLines > maxBatchLines {
		v.add(at.to("max_lines"), "must be at most %d, since no provider takes more", maxBatchLines)
	}
}
