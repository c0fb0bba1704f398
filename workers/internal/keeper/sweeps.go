package keeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/keeper/tier"
)

const (
	// orphanAge is how old a value with no owner must be before it is removed. A younger one may be a write under way.
	orphanAge = time.Hour
	// busyGap is how often a sweep is repeated while it finds work.
	busyGap = 250 * time.Millisecond
)

func (k *Keeper) startSweeps() (stop func()) {
	ctx, cancel := context.WithCancel(k.node.Accepting)
	var sweeps sync.WaitGroup
	every := func(interval func(*config.Config) time.Duration, step string, sweep func() error) {
		sweeps.Go(func() {
			for async.Tick(ctx, interval(k.node.Config())) {
				err := sweep()
				if ctx.Err() == nil {
					k.node.Warn(step, err)
				}
			}
		})
	}
	fixed := func(interval time.Duration) func(*config.Config) time.Duration {
		return func(*config.Config) time.Duration { return interval }
	}
	whileBusy := func(step string, sweep func() (busy bool, err error)) {
		every(fixed(subjects.HeartbeatInterval), step, func() error {
			for {
				busy, err := sweep()
				if err != nil || !busy || !async.Tick(ctx, busyGap) {
					return err
				}
			}
		})
	}
	// Something that lasts long need not end on the second, and an idle process should stay idle.
	tenthOf := func(period, most time.Duration) time.Duration { return min(max(period/10, busyGap), most) }
	evacuations, expiry := map[subjects.Lane]evacuation{}, &expirySweep{}
	whileBusy("move jobs out of blocked queues", func() (bool, error) { return k.queues.InUse(), k.evacuate(ctx, evacuations) })
	whileBusy("move batches on", func() (bool, error) { return k.batches.Advance(ctx) })
	every(func(c *config.Config) time.Duration { return tenthOf(expiry.ageUnder(c), 10*time.Second) },
		"expire jobs", func() error { return k.expireOld(ctx, expiry) })
	every(func(c *config.Config) time.Duration { return tenthOf(c.Jobs.Retention, 10*time.Second) },
		"remove ended jobs", func() error { return k.forgetEnded(ctx) })
	every(func(c *config.Config) time.Duration { return tenthOf(c.Batches.Retention, orphanAge/4) },
		"remove old files and batches", func() error { return k.forgetFiles(ctx) })
	every(fixed(k.node.Lease()/2), "book the calls of dead edges", func() error {
		// A worker that ran one of those calls knows its usage, so it gets two leases to book it first.
		return k.node.Bus.BookJournals(ctx, 2*k.node.Lease(), k.node.Jobs.Book)
	})
	states := k.node.Bus.NewStateSweep()
	every(fixed(k.shrinkGap()), "remove the states of ended jobs", func() error { return k.shrink(ctx, states.Advance) })
	every(fixed(k.shrinkGap()), "pack ended streams", func() error { return k.shrink(ctx, k.node.Bus.PackStreams) })
	every(fixed(orphanAge/4), "remove leftovers", func() error { return k.removeOrphans(ctx) })
	if k.node.Bus.KeepsOwners() {
		var owners ownerList
		every(fixed(ownersGap), "trim the owners of stored responses", func() error { return k.trimOwners(ctx, &owners) })
	}
	sweeps.Go(func() { k.repairLosses(ctx) })
	sweeps.Go(func() { tier.NewRunner(k.node, k.router, k.tierMetrics, k.batches.Feeding).Run(ctx) })
	sweeps.Go(func() { k.webhooks.Run(ctx) })
	return func() {
		cancel()
		sweeps.Wait()
		k.batches.Wait()
	}
}

func (k *Keeper) forgetEnded(ctx context.Context) error {
	for {
		count, err := k.node.Bus.ForgetEnded(ctx, k.node.Clock.Now().Add(-k.node.Config().Jobs.Retention))
		if count == 0 || err != nil {
			return err
		}
	}
}

func (k *Keeper) forgetFiles(ctx context.Context) error {
	for file, err := range k.node.Bus.OldestFiles(ctx, "", 0) {
		if err == nil && time.Now().After(file.ExpiresAt) {
			err = k.node.Bus.DeleteFile(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	return k.node.Bus.ForgetBatches(ctx, k.node.Clock.Now().Add(-k.node.Config().Batches.Retention))
}

func (k *Keeper) removeOrphans(ctx context.Context) error {
	before := k.node.Clock.Now().Add(-orphanAge)
	return errors.Join(k.node.Bus.SweepLeftovers(ctx, before), k.node.Bus.SweepBlobs(ctx, before, k.isHeld))
}

func (k *Keeper) isHeld(job subjects.Owner) bool {
	ruling, err := k.node.AskEdge(job.Edge, &subjects.Frame{Kind: subjects.FramePing, Job: job.ID})
	return err == nil && ruling.Verdict != subjects.Gone || !k.node.Bus.Connected()
}
