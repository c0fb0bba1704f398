package config

import "time"

// Target is one place where a model name can be served.
type Target struct {
	// It has a Provider or a Pool.
	Provider string `yaml:"provider"`
	Pool     string `yaml:"pool"`
	// Model is the provider's name for it. Empty passes the client's name on.
	Model string `yaml:"model"`
	// Priorities that may use this target. Empty means all.
	Priorities []string `yaml:"priorities"`
	// MaxWait is how long a job waits for its turn here before it moves on. Zero means no limit.
	MaxWait time.Duration `yaml:"max_wait"`
	// FallbackOn names the rejections that also move a job on.
	FallbackOn []string `yaml:"fallback_on"`
	// Drop names fields of the body to leave out before translation, and Set has those to set after it.
	Drop []string `yaml:"drop"`
	Set  Fields   `yaml:"set"`
	// Tier is the provider's service tier. Empty is the standard one.
	Tier string `yaml:"tier"`
}

// The rejections that a target's fallback_on can name.
const (
	ContextLength = "context_length"
	ContentFilter = "content_filter"
)
