package keeper

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// A quota that grants no permits pulls no jobs. So the keeper reads its queues by sequence, without taking
// anything, to find the jobs that should not wait there.

// evacuation is how far the keeper has read a blocked queue, since when, and under which configuration.
type evacuation struct {
	after uint64
	began time.Time
	cfg   *config.Config
}

// evacuate reads on in every blocked queue, for a short time each. Once a lease, and after a reload, it starts
// again from the head, for the jobs that were running or paused when it passed them.
func (k *Keeper) evacuate(ctx context.Context, progress map[subjects.Lane]evacuation) error {
	blocked, failed := k.queues.Blocked(ctx)
	maps.DeleteFunc(progress, func(queue subjects.Lane, e evacuation) bool {
		return !slices.Contains(blocked, queue) || e.cfg != k.node.Config()
	})
	for _, queue := range blocked {
		reached, begun := progress[queue]
		if !begun {
			reached = evacuation{began: time.Now(), cfg: k.node.Config()}
		}
		finished, err := k.evacuateQueue(ctx, queue, &reached.after)
		progress[queue], failed = reached, errors.Join(failed, err)
		if finished && time.Since(reached.began) > k.node.Lease() {
			delete(progress, queue)
		}
	}
	return failed
}

func (k *Keeper) evacuateQueue(ctx context.Context, queue subjects.Lane, after *uint64) (finished bool, err error) {
	deadline := time.Now().Add(busyGap)
	for queued, err := range k.node.Bus.ScanQueue(ctx, queue, *after) {
		if err != nil || time.Now().After(deadline) {
			return false, err
		}
		if !k.node.Paused(queued.Lane()) {
			obstacle, blocked := k.queues.Obstacle(queued)
			if !blocked { // a probe is due, and this job may make it
				return false, nil
			}
			if obstacle != nil {
				err = k.evacuateJob(ctx, queued, obstacle)
			}
			if err != nil {
				return false, err
			}
		}
		*after = queued.Seq
	}
	return true, nil
}

func (k *Keeper) evacuateJob(ctx context.Context, queued subjects.Queued, obstacle lifecycle.Event) (err error) {
	if k.router.Gone(queued.Current()) {
		obstacle, err = k.router.TargetGone(ctx, queued.Job)
		if err != nil {
			return err
		}
	}
	if queued.Held() {
		k.node.ReportBlocked(queued.Job, obstacle)
		return nil
	}
	return k.follow(ctx, queued, obstacle)
}
