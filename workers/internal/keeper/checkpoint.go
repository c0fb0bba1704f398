package keeper

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// The checkpoint spares the repair most of the retained jobs. It trails the oldest job in the queue by the time that a
// write can take to reach the disk.

const (
	sampleEvery = time.Minute
	// syncedAfter is well above the NATS server's default sync_interval of two minutes.
	syncedAfter = 5 * time.Minute
	// minAdvance keeps an idle process from writing checkpoints, each of which is a revision itself.
	minAdvance = 1000
)

var errWentBack = errors.New("a stream has lost its last writes")

type sample struct {
	subjects.Positions
	// drainedAt is when all the messages that the queue had then were seen to be gone.
	drainedAt time.Time
}

// trail holds the samples that are not safe as a checkpoint yet, oldest first.
type trail []sample

// add takes a sample, and returns the newest revision that has become safe, or zero.
func (t *trail) add(at subjects.Positions, now time.Time, lag time.Duration) (safe uint64) {
	samples := append(*t, sample{Positions: at})
	for i, s := range samples {
		if s.drainedAt.IsZero() && s.QueueLast < at.QueueFirst {
			samples[i].drainedAt = now
		}
	}
	for !samples[0].drainedAt.IsZero() && now.Sub(samples[0].drainedAt) >= lag {
		safe, samples = samples[0].Jobs, samples[1:]
	}
	*t = samples
	return safe
}

// advanceCheckpoint moves the checkpoint on until ctx ends, or until there is a sign that writes may have been lost.
func (k *Keeper) advanceCheckpoint(ctx context.Context, stored uint64) error {
	var samples trail
	var before subjects.Positions
	for async.Tick(ctx, sampleEvery) {
		at, err := k.node.Bus.Positions(ctx)
		if err != nil {
			return err
		} else if at.Jobs < before.Jobs || at.QueueLast < before.QueueLast {
			return errWentBack
		}
		before = at
		safe := samples.add(at, time.Now(), max(syncedAfter, 2*k.node.Config().NATS.Sync.Interval))
		if safe < stored+minAdvance {
			continue
		}
		if err := k.node.Bus.SetCheckpoint(ctx, safe); err != nil {
			return err
		}
		stored = safe
	}
	return nil
}
