package routing

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// Follow carries out what the lifecycle says of an event that a kept job meets while it is queued. It reports
// whether the job has left its place.
func (r *Router) Follow(ctx context.Context, queued subjects.Queued, event lifecycle.Event) (left bool, err error) {
	decide := func(job *subjects.Job) lifecycle.Decision {
		now := time.Now().UTC()
		next := lifecycle.Next(job, event, r.node.Config().Retry, now)
		next.Progress.Steps = lifecycle.WithSkip(job, event, now)
		return next
	}
	if decide(queued.Job).Action == lifecycle.Wait {
		return false, nil
	}
	return r.carryOut(ctx, queued, decide)
}

// Park moves a queued kept job to its endpoint's branch of the queue, where it holds up no other endpoint's jobs.
func (r *Router) Park(ctx context.Context, queued subjects.Queued) (left bool, err error) {
	return r.carryOut(ctx, queued, func(job *subjects.Job) lifecycle.Decision {
		parked := job.Progress
		parked.Leg, parked.Branch = parked.Leg+1, job.Destination().Branch()
		return lifecycle.Decision{Action: lifecycle.Move, Progress: parked}
	})
}

func (r *Router) carryOut(ctx context.Context, queued subjects.Queued, decide func(*subjects.Job) lifecycle.Decision) (left bool, err error) {
	state, err := r.node.Bus.State(ctx, queued.ID)
	if err != nil {
		return false, err
	}
	if state.Leg > queued.Leg {
		return true, r.finishMove(ctx, queued, state)
	}
	if state.Intent != "" || state.Worker != "" && !r.node.HasLeft(state.Worker) {
		return false, nil // it is running, so its call or its remote batch decides
	}
	if state.Revision == 0 {
		state.Progress, state.Blob = queued.Progress, queued.Blob
	}
	job := state.Apply(*queued.Job)
	if state.Worker != "" {
		job.Steps = r.node.Jobs.WithLostCall(ctx, job, state)
	}
	next := decide(&job)
	if next.Action == lifecycle.End {
		_, err = r.node.Jobs.End(ctx, job, next.Why)
		return true, err
	} else if next.Action != lifecycle.Move {
		return false, nil
	}
	state.Progress, state.Seq, state.Worker, state.NotBefore = next.Progress, 0, "", time.Time{}
	if next.Route != nil {
		state.Route = &subjects.Route{Targets: next.Route}
	}
	err = r.node.Bus.SwapState(ctx, queued.ID, &state)
	if errors.Is(err, subjects.ErrConflict) {
		return r.carryOut(ctx, queued, decide)
	} else if err != nil {
		return false, err
	}
	if next.Progress.Target != job.Target || next.Route != nil {
		r.CountFallback(queued.Current().Provider)
	}
	return true, r.finishMove(ctx, queued, state)
}

// finishMove queues the job's new message, and then removes its old one.
func (r *Router) finishMove(ctx context.Context, queued subjects.Queued, state subjects.State) error {
	if err := r.Requeue(ctx, *queued.Job, state); err != nil {
		return err
	}
	return r.node.Bus.DequeueJob(ctx, queued.ID, queued.Seq)
}
