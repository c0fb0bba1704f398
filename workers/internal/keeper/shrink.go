package keeper

import (
	"context"
	"time"
)

// shrinkGap is how often the keeper makes ended jobs smaller.
func (k *Keeper) shrinkGap() time.Duration { return min(5*time.Second, k.node.Lease()/2) }

// shrink runs a step that removes what an outcome or a pack has replaced. It passes the time before which those are
// on disk. By then, too, a worker that stalled has to confirm its claim before it calls.
func (k *Keeper) shrink(ctx context.Context, step func(ctx context.Context, before time.Time) error) error {
	if k.node.BesideRelease() {
		return nil
	}
	age := max(k.shrinkGap(), 2*k.node.Config().NATS.Sync.Interval, time.Second)
	return step(ctx, k.node.Clock.Now().Add(-age))
}
