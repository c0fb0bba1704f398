package subjects

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// override is what an operator has set for a quota at run time.
type override struct {
	api.Limits
	// ResetAt asks the workers to clear the quota's debt, since an edge may not write its state. It only rises.
	ResetAt time.Time `json:"reset_at,omitzero"`
}

func (c *Controls) setOverride(quota string, o override) {
	c.Overrides, c.Resets = with(c.Overrides, quota, o.Limits), with(c.Resets, quota, o.ResetAt)
}

func (b *Bus) updateOverride(ctx context.Context, quota string, change func(*override) bool) (api.Limits, error) {
	o, err := store.Update(ctx, b.quotas, quotasPrefix+"limits."+escape(quota), change)
	return o.Limits, err
}

// UpdateOverride changes the limits that an operator has set for a quota at run time.
func (b *Bus) UpdateOverride(ctx context.Context, quota string, change func(*api.Limits) bool) (api.Limits, error) {
	return b.updateOverride(ctx, quota, func(o *override) bool { return change(&o.Limits) })
}

// ResetQuota is UpdateOverride that also clears the quota's debt and cool-down.
func (b *Bus) ResetQuota(ctx context.Context, quota string, change func(*api.Limits) bool) (api.Limits, error) {
	return b.updateOverride(ctx, quota, func(o *override) bool {
		o.ResetAt = o.ResetAt.Add(time.Nanosecond)
		if now := time.Now().UTC(); now.After(o.ResetAt) {
			o.ResetAt = now
		}
		return change(&o.Limits)
	})
}
