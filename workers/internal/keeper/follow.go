package keeper

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

func (k *Keeper) next(job *subjects.Job, event lifecycle.Event) lifecycle.Decision {
	return lifecycle.Next(job, event, k.node.Config().Retry, time.Now().UTC())
}

// expire ends a kept job, whether it is waiting or running.
func (k *Keeper) expire(ctx context.Context, job subjects.Job) error {
	_, err := k.node.Jobs.End(ctx, job, k.next(&job, lifecycle.Expired{}).Why)
	return err
}

// follow carries out what the lifecycle says of an event that a kept job meets while it is queued.
func (k *Keeper) follow(ctx context.Context, queued subjects.Queued, event lifecycle.Event) error {
	_, err := k.router.Follow(ctx, queued, event)
	return err
}
