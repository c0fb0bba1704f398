package workers

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// keep runs the keeper until the worker stops. It takes the second step wherever there are two, and
// every step of it is safe to repeat. All workers share what follows a stream; one at a time sweeps.
func (w *Worker) keep() {
	var duties sync.WaitGroup
	duties.Go(func() { w.Bus.FollowOutcomes(w.working, w.afterOutcomes) })
	duties.Go(func() { w.Bus.FollowInputs(w.working, w.afterInput) })
	duties.Go(func() { w.Bus.FollowTimers(w.working, w.afterTimer) })
	duties.Go(w.lead)
	duties.Wait()
}

// leadLease bounds the lease of the sweeps. They are safe to run twice, so it can be short.
const leadLease = 6 * time.Second

// lead runs the sweeps whenever this worker has their lease.
func (w *Worker) lead() {
	length := min(leadLease, w.Settings.Current().Jobs.Lease)
	var stop func()
	for ; w.working.Err() == nil; async.Tick(w.working, length/3) {
		leads, err := w.Bus.TakeLead(w.working, w.id, w.clock.now(), length)
		w.warn("renew the keeper's lease", err)
		if leads && stop == nil {
			stop = w.startSweeps()
		} else if !leads && stop != nil {
			stop()
			stop = nil
		}
	}
	if stop != nil {
		stop()
		_, _ = w.Bus.TakeLead(w.calling, w.id, w.clock.now(), 0) // else it runs out
	}
}

// afterOutcomes books ended jobs, hands batches their results, and takes out of the queue those that no worker ended.
func (w *Worker) afterOutcomes(ctx context.Context, outcomes []*subjects.Outcome) error {
	events := make([]subjects.UsageEvent, len(outcomes))
	for i, outcome := range outcomes {
		events[i] = outcome.Event(&outcome.Label)
	}
	if err := errors.Join(w.Jobs.Book(ctx, events...), w.batches.Collect(ctx, outcomes)); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		err := w.Bus.ClearTimers(ctx, &outcome.Label)
		if err == nil && outcome.Outside {
			err = w.Bus.Withdraw(ctx, &outcome.Label)
		}
		if err != nil {
			return err
		}
	}
	for _, outcome := range outcomes {
		w.Jobs.Ended(&outcome.Label, &outcome.Ending)
	}
	return nil
}

// afterInput queues a job whose last input was stored by an edge that then died.
func (w *Worker) afterInput(ctx context.Context, id string) error {
	record, err := w.Bus.Record(ctx, id, "")
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err == nil {
		_, err = w.Jobs.Release(ctx, record)
	}
	return err
}

func (w *Worker) afterTimer(ctx context.Context, timer subjects.Timer) error {
	if _, err := w.Bus.Outcome(ctx, timer.Job, timer.Tenant); !errors.Is(err, subjects.ErrNotFound) {
		return err
	}
	record, err := w.Bus.Record(ctx, timer.Job, timer.Tenant)
	if errors.Is(err, subjects.ErrNotFound) && time.Since(timer.At) > w.Settings.Current().Jobs.Lease {
		return nil // its admission was never finished
	} else if err != nil {
		return err
	}
	if timer.Kind == subjects.ExpiryTimer {
		_, err = w.Jobs.End(ctx, record.Job, lifecycle.Next(&subjects.Job{}, lifecycle.Expired{}, config.Retry{}, time.Time{}).Why)
		return err
	}
	return w.afterMaxWait(ctx, record, timer.At)
}

func (w *Worker) afterMaxWait(ctx context.Context, record *subjects.Record, due time.Time) error {
	state, err := w.Bus.State(ctx, record.ID)
	if err != nil {
		return err
	}
	job, seq := record.Job, record.Seq
	if state.Revision != 0 {
		job.Progress, seq = state.Progress, state.Seq
	}
	// With no valid message, a move is under way, and its old message is delivered or read again.
	if ends := job.MaxWaitEnds(); state.Worker != "" || seq == 0 || ends.IsZero() || ends.After(due) {
		return nil
	}
	if !job.HasNext() {
		_, err = w.Jobs.End(ctx, job, lifecycle.Next(&subjects.Job{}, lifecycle.WaitedTooLong{}, config.Retry{}, time.Time{}).Why)
		return err
	}
	queued, err := w.Bus.Peek(ctx, seq)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return w.moveQueued(ctx, queued)
}
