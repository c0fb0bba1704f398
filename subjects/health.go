package subjects

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Health is what all workers know of one provider.
type Health struct {
	// Faults counts consecutive failures that are the provider's fault. Jobs names up to three of the jobs
	// that failed.
	Faults int      `json:"faults,omitempty"`
	Jobs   []string `json:"jobs,omitempty"`
	// DownSince is set while the provider is down. Reason is an error code.
	DownSince time.Time `json:"down_since,omitzero"`
	Reason    string    `json:"reason,omitempty"`
	// NextProbe is when one call may test the provider again. While Prober is making that call, it is the
	// end of Prober's lease.
	NextProbe time.Time `json:"next_probe,omitzero"`
	Prober    string    `json:"prober,omitempty"`
	Probes    int       `json:"probes,omitempty"`
}

// Down reports whether the provider is down.
func (h Health) Down() bool { return !h.DownSince.IsZero() }

// UpdateHealth changes a provider's health by compare-and-set, unless change returns false. After a
// conflict, change is called again.
func (b *Bus) UpdateHealth(ctx context.Context, provider string, change func(*Health) bool) (Health, error) {
	return store.Update(ctx, b.quotas, quotasPrefix+"health."+escape(provider), change)
}
