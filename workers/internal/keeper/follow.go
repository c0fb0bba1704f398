package keeper

import (
	"context"
	"errors"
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
	if k.next(queued.Job, event).Action == lifecycle.Wait {
		return nil
	}
	state, err := k.node.Bus.State(ctx, queued.ID)
	if err != nil {
		return err
	}
	if state.Leg > queued.Leg {
		return k.finishMove(ctx, queued, state)
	}
	if state.Worker != "" && !k.node.HasLeft(state.Worker) {
		return nil // it is running, so its call decides
	}
	if state.Revision == 0 {
		state.Progress, state.Blob = queued.Progress, queued.Blob
	}
	job := state.Apply(*queued.Job)
	next := k.next(&job, event)
	if next.Action == lifecycle.End {
		_, err = k.node.Jobs.End(ctx, job, next.Why)
		return err
	} else if next.Action != lifecycle.Move {
		return nil
	}
	state.Progress, state.Seq, state.Worker, state.NotBefore = next.Progress, 0, "", time.Time{}
	if next.Route != nil {
		state.Route = &subjects.Route{Targets: next.Route}
	}
	err = k.node.Bus.SwapState(ctx, queued.ID, &state)
	if errors.Is(err, subjects.ErrConflict) {
		return k.follow(ctx, queued, event)
	} else if err != nil {
		return err
	}
	k.router.CountFallback(queued.Current().Provider)
	return k.finishMove(ctx, queued, state)
}

// finishMove queues the job's new message, and then removes its old one.
func (k *Keeper) finishMove(ctx context.Context, queued subjects.Queued, state subjects.State) error {
	if err := k.router.Requeue(ctx, *queued.Job, state); err != nil {
		return err
	}
	return k.node.Bus.Dequeue(ctx, queued.Seq)
}
