package config

import (
	"strings"
	"time"
)

// Provider is one account at one server.
type Provider struct {
	// API is openai (the default), azure or anthropic.
	API        string `yaml:"api"`
	BaseURL    string `yaml:"base_url"`
	APIKey     string `yaml:"api_key"`
	APIKeyFile string `yaml:"api_key_file"`
	// Auth is key (the default), or entra, google or aws for that cloud's credential chain.
	Auth string `yaml:"auth"`
	// APIVersion selects Azure's classic routes, or Anthropic's version for translated calls.
	APIVersion string `yaml:"api_version"`
	// Dialects are those of chat, responses and messages that it is sent untranslated. The default is messages for
	// anthropic, and else the other two.
	Dialects []string `yaml:"dialects"`
	// Headers are sent with every call. Their values are treated as secrets.
	Headers map[string]string `yaml:"headers"`
	// PricePrefix is tried first in the price list, as in groq/NAME. It defaults to that of a well-known host.
	PricePrefix string `yaml:"price_prefix"`
	// TokenCounting defaults to actual for anthropic, larger for OpenAI's own host, else reserved.
	TokenCounting TokenCounting    `yaml:"token_counting"`
	Limits        Limits           `yaml:"limits"`
	Models        map[string]Model `yaml:"models"`
	// Batch is for its targets with tier: batch.
	Batch Batch `yaml:"batch"`
}

// TokenCounting is what a provider charges against its token limit.
type TokenCounting string

const (
	// CountReserved charges the prompt plus max_tokens, and refunds nothing.
	CountReserved TokenCounting = "reserved"
	// CountLarger charges the larger of the prompt and max_tokens.
	CountLarger TokenCounting = "larger"
	// CountActual charges the tokens really read and written.
	CountActual TokenCounting = "actual"
)

// Model holds the settings of one of a provider's models.
type Model struct {
	Limits Limits `yaml:"limits"`
	Price  *Price `yaml:"price"`
	// PriceAs is its name in the price list.
	PriceAs string `yaml:"price_as"`
	// MaxOutput is the most tokens of one answer, for a call that sets no max_tokens. It defaults to the price list's.
	MaxOutput int64 `yaml:"max_output"`
}

// Limits bound a quota across all workers. Zero means not set.
type Limits struct {
	RPM         float64 `yaml:"rpm"`
	TPM         float64 `yaml:"tpm"`
	InputTPM    float64 `yaml:"input_tpm"`
	OutputTPM   float64 `yaml:"output_tpm"`
	RPD         int     `yaml:"rpd"`
	Concurrency int     `yaml:"concurrency"`
	// Burst is how much unused allowance may be saved up. Zero means one second.
	Burst time.Duration `yaml:"burst"`
}

// Kind is the same for providers that can carry the same requests. It holds neither a comma nor a colon.
func (p Provider) Kind() string {
	if len(p.Dialects) == 0 {
		return p.API
	}
	return p.API + "+" + strings.Join(p.Dialects, "+")
}
