package subjects

import (
	"context"
	"time"
)

// Health is what all workers know of one provider.
type Health struct {
	// Faults counts the provider's own failures in a row, and Jobs names up to three of their jobs.
	Faults int      `json:"faults,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
	// DownSince is set while the provider is down. Reason is an error code.
	DownSince time.Time `json:"down_since,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// NextProbe is when one call may try it again. While a Prober is at it, that is its lease's end.
	NextProbe time.Time `json:"next_probe,omitzero"`
	Prober    string    `json:"prober,omitempty"`
	Probes    int       `json:"probes,omitempty"`
}

// Down reports whether the provider is down.
func (h Health) Down() bool { return !h.DownSince.IsZero() }

// UpdateHealth changes a provider's health, unless change returns false. It may be called repeatedly.
func (b *Bus) UpdateHealth(ctx context.Context, provider string, change func(*Health) bool) (Health, error) {
	return update(ctx, b.quotas, quotasPrefix+"health."+escape(provider), change)
}
