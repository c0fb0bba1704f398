package workers

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// requeue finishes a move whose state is written.
func (w *Worker) requeue(ctx context.Context, job subjects.Job, state subjects.State) error {
	if state.Target >= len(job.Targets) {
		return subjects.ErrMalformed
	}
	job.Targets = slices.Clone(job.Targets)
	job.Targets[state.Target].Quota = w.quotaOf(job.Targets[state.Target])
	return w.Jobs.Requeue(ctx, job, state)
}

// moveQueued sends a kept job that no worker has taken on to its next target.
func (w *Worker) moveQueued(ctx context.Context, queued subjects.Queued) error {
	state, err := w.Bus.State(ctx, queued.ID)
	if err != nil {
		return err
	}
	if state.Leg <= queued.Leg {
		if state.Worker != "" && !w.hasLeft(state.Worker) {
			return nil // its call decides
		}
		if state.Revision == 0 {
			state.Progress, state.Blob = queued.Progress, queued.Blob
		}
		state.Progress, state.Seq, state.Worker, state.NotBefore = state.Moved(time.Now().UTC()), 0, "", time.Time{}
		if err := w.Bus.SwapState(ctx, queued.ID, &state); errors.Is(err, subjects.ErrConflict) {
			return w.moveQueued(ctx, queued)
		} else if err != nil {
			return err
		}
		w.countFallback(queued.Current().Provider)
	}
	if err := w.requeue(ctx, *queued.Job, state); err != nil {
		return err
	}
	return w.Bus.Dequeue(ctx, queued.Seq)
}

func (w *Worker) hasLeft(worker string) bool {
	return time.Since(w.startedAt) > 2*subjects.HeartbeatInterval &&
		!slices.ContainsFunc(w.roster.Heartbeats(), func(p subjects.Heartbeat) bool { return p.Worker == worker })
}
