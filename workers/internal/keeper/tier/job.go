package tier

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// queuedJob is a job's queue message, brought up to date with its state.
type queuedJob struct {
	subjects.Queued
	state subjects.State
}

func withState(queued subjects.Queued, state subjects.State) queuedJob {
	if state.Revision == 0 || state.Leg < queued.Leg {
		state.Progress, state.Blob = queued.Progress, queued.Blob
	}
	state.Seq, queued.Job = queued.Seq, new(state.Apply(*queued.Job))
	return queuedJob{queued, state}
}

// checkFree reads the state of a waiting job, and reports whether the job is free to join an intent or to move. It removes a
// message that is stale. own is the intent that asks, if any.
func (r *Runner) checkFree(ctx context.Context, queued subjects.Queued, own string) (j queuedJob, free bool, err error) {
	state, err := r.node.Bus.State(ctx, queued.ID)
	switch {
	case err != nil:
		return j, false, err
	case state.Leg > queued.Leg: // a move was cut short
		return j, false, r.finishMove(ctx, queued, state)
	case state.Leg == queued.Leg && state.Seq != 0 && state.Seq != queued.Seq:
		return j, false, r.node.Bus.DequeueJob(ctx, queued.ID, queued.Seq)
	case state.Intent == "" || state.Intent == own:
		return withState(queued, state), true, nil
	}
	other, err := r.node.Bus.Intent(ctx, state.Intent)
	if errors.Is(err, subjects.ErrNotFound) || err == nil && !other.HoldsJobs() {
		return withState(queued, state), true, nil
	}
	r.rewind(queued.Lane().Queue(), nil) // another keeper has the job, and may put it back unseen
	return j, false, err
}

// join writes the intent into a waiting job's state, and reports whether the job is to be sent.
func (r *Runner) join(ctx context.Context, queued subjects.Queued, intent *subjects.Intent) (joined bool, err error) {
	if err := r.pace.Wait(ctx); err != nil {
		return false, err
	}
	// Most jobs have no state yet, so the first try does not read it. If there is one, the write conflicts.
	j := withState(queued, subjects.State{})
	for !joined {
		j.state.Intent, j.state.NotBefore = intent.ID, time.Time{}
		err = r.node.Bus.SwapState(ctx, queued.ID, &j.state)
		joined = err == nil
		if errors.Is(err, subjects.ErrConflict) {
			var free bool
			j, free, err = r.checkFree(ctx, queued, intent.ID)
			if !free {
				return false, err
			}
		} else if err != nil {
			return false, err
		}
	}
	_, err = r.node.Bus.Outcome(ctx, queued.ID, queued.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	return false, r.node.Bus.DequeueJob(ctx, queued.ID, queued.Seq)
}

// divert has a waiting job meet an event that takes it out of its lane. result is set if the job may end with that.
func (r *Runner) divert(ctx context.Context, queued subjects.Queued, event lifecycle.Event, result *provider.Result) error {
	for {
		j, free, err := r.checkFree(ctx, queued, "")
		if !free {
			return err
		}
		next := r.next(j, event)
		next.Progress.Steps = lifecycle.WithSkip(j.Job, event, time.Now())
		if next.Action == lifecycle.End && next.Why == nil {
			_, err = r.end(ctx, j, subjects.NewID("call"), r.ending(j, *result, nil), result.Body)
		} else {
			err = r.carryOut(ctx, j, next)
		}
		if !errors.Is(err, subjects.ErrConflict) {
			return err
		}
	}
}

func (r *Runner) next(j queuedJob, event lifecycle.Event) lifecycle.Decision {
	return lifecycle.Next(j.Job, event, r.node.Config().Retry, time.Now().UTC())
}

// carryOut does what the lifecycle has decided, unless that is to end with a result. A job that waits or is retried
// keeps its place in its lane.
func (r *Runner) carryOut(ctx context.Context, j queuedJob, next lifecycle.Decision) error {
	if next.Action == lifecycle.End {
		_, err := r.node.Jobs.End(ctx, *j.Job, next.Why)
		return errors.Join(err, r.node.Bus.DequeueJob(ctx, j.ID, j.Seq))
	}
	state := j.state
	state.Progress, state.Intent = next.Progress, ""
	if next.Action == lifecycle.Move {
		state.Seq = 0
	}
	if next.Route != nil {
		state.Route = &subjects.Route{Targets: next.Route}
	}
	if err := r.node.Bus.SwapState(ctx, j.ID, &state); err != nil {
		return err
	}
	switch name := j.Listed().Provider; next.Action {
	case lifecycle.Move:
		r.router.CountFallback(name)
		return r.finishMove(ctx, j.Queued, state)
	case lifecycle.Retry:
		r.node.Metrics.Retries.WithLabelValues(name).Inc()
	default:
	}
	return nil
}

func (r *Runner) finishMove(ctx context.Context, queued subjects.Queued, state subjects.State) error {
	if err := r.router.Requeue(ctx, *queued.Job, state); err != nil {
		return err
	}
	return r.node.Bus.DequeueJob(ctx, queued.ID, queued.Seq)
}

// find returns the job of an intent's line, if it still waits for that line. A job whose state has been lost does too.
func (r *Runner) find(ctx context.Context, intent string, line subjects.IntentLine) (j queuedJob, waits bool, err error) {
	bus := r.node.Bus
	state, err := bus.State(ctx, line.Job)
	if err != nil || state.Intent != intent && (state.Intent != "" || state.Target != line.Target) {
		return j, false, err
	}
	queued, err := subjects.Queued{}, subjects.ErrNotFound
	if state.Seq != 0 {
		queued, err = bus.PeekJob(ctx, line.Job, state.Seq)
	}
	if errors.Is(err, subjects.ErrNotFound) {
		queued, err = r.fromRecord(ctx, line, state)
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return j, false, nil
	} else if err != nil {
		return j, false, err
	}
	j = withState(queued, state)
	return j, j.Batched() && j.Target == line.Target, nil
}

// fromRecord stands in for a queue message that a power cut has lost. It is ErrNotFound for a job that has ended.
func (r *Runner) fromRecord(ctx context.Context, line subjects.IntentLine, state subjects.State) (subjects.Queued, error) {
	if _, err := r.node.Bus.Outcome(ctx, line.Job, line.Tenant); err == nil {
		return subjects.Queued{}, subjects.ErrNotFound
	} else if !errors.Is(err, subjects.ErrNotFound) {
		return subjects.Queued{}, err
	}
	record, err := r.node.Bus.Record(ctx, line.Job, line.Tenant)
	if err != nil {
		return subjects.Queued{}, err
	}
	job, err := r.node.Jobs.AsQueued(ctx, record, state)
	if state.Revision == 0 {
		state.Seq = record.Seq
	}
	return subjects.Queued{Job: &job, Seq: state.Seq}, err
}

// callOf loads a job's request, once room has grown to hold it.
func (r *Runner) callOf(ctx context.Context, job *subjects.Job, room *memory.Claim) (provider.Call, error) {
	content, err := r.node.Bus.OpenBody(ctx, job.Payload)
	if err == nil {
		err = room.WaitBriefly(ctx, requestCopies*content.Size)
	}
	if err != nil {
		return provider.Call{}, err
	}
	body, err := content.Bytes()
	target := job.Listed()
	return provider.Call{
		Endpoint: wire.Endpoint(job.Endpoint), Model: target.Model, Body: body, Drop: target.Drop.List(), Set: target.Set, InputEstimate: job.InputTokens,
	}, err
}
