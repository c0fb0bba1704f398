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

// orphanAge is how old a leftover must be before it is taken for one and not for a write under way.
const orphanAge = time.Hour

func (w *Worker) startSweeps() (stop func()) {
	ctx, cancel := context.WithCancel(w.working)
	var sweeps sync.WaitGroup
	every := func(interval time.Duration, step string, sweep func() error) {
		sweeps.Go(func() {
			for async.Tick(ctx, interval) {
				if err := sweep(); ctx.Err() == nil {
					w.warn(step, err)
				}
			}
		})
	}
	// whileBusy repeats a sweep at a quicker pace for as long as it finds work.
	whileBusy := func(step string, sweep func() (busy bool, err error)) {
		every(subjects.HeartbeatInterval, step, func() error {
			for {
				if busy, err := sweep(); err != nil || !busy || !async.Tick(ctx, busyTick) {
					return err
				}
			}
		})
	}
	// A long period needs no prompt end, and an idle process should stay idle.
	pace := func(period time.Duration) time.Duration { return min(max(period/10, busyTick), 10*time.Second) }
	evacuations, expired := map[string]evacuation{}, uint64(0)
	whileBusy("move jobs out of closed quotas", func() (bool, error) { return w.queueInUse.Load(), w.evacuate(ctx, evacuations) })
	whileBusy("move batches on", func() (bool, error) { return w.batches.Advance(ctx) })
	every(pace(w.Settings.Current().Jobs.ExpiresIn), "expire jobs", func() error { return w.expire(ctx, &expired) })
	every(pace(w.Settings.Current().Jobs.Retention), "remove ended jobs", func() error { return w.forgetEnded(ctx) })
	every(w.Settings.Current().Jobs.Lease/2, "book the calls of dead edges", func() error {
		// A worker that has one of those calls knows more of it, so it gets to book first.
		return w.Bus.BookJournals(ctx, 2*w.Settings.Current().Jobs.Lease, w.Jobs.Book)
	})
	every(min(max(w.Settings.Current().Batches.Retention/10, busyTick), orphanAge/4), "remove old files and batches", func() error { return w.forgetFiles(ctx) })
	every(orphanAge/4, "remove leftovers", func() error { return w.removeOrphans(ctx) })
	return func() {
		cancel()
		sweeps.Wait()
		w.batches.Wait()
	}
}

// expire ends the jobs that are older than jobs.expires_in. They are the oldest records, so it reads
// on from where it stopped. A job that asked for less has a timer.
func (w *Worker) expire(ctx context.Context, after *uint64) error {
	for record, err := range w.Bus.OldestRecords(ctx, *after) {
		if err != nil || time.Since(record.CreatedAt) < w.Settings.Current().Jobs.ExpiresIn {
			return err
		}
		_, err = w.Bus.Outcome(ctx, record.ID, record.Tenant)
		if errors.Is(err, subjects.ErrNotFound) {
			err = w.expireIfStored(ctx, record)
		}
		if err != nil {
			return err
		}
		*after = record.Order
	}
	return nil
}

// expireIfStored makes sure that the outcome is missing because the job has not ended, and not because
// all of the job was removed after its record was read.
func (w *Worker) expireIfStored(ctx context.Context, record *subjects.Record) error {
	_, err := w.Bus.Record(ctx, record.ID, record.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err == nil {
		_, err = w.Jobs.End(ctx, record.Job, lifecycle.Next(&subjects.Job{}, lifecycle.Expired{}, config.Retry{}, time.Time{}).Why)
	}
	return err
}

func (w *Worker) forgetEnded(ctx context.Context) error {
	for {
		if count, err := w.Bus.ForgetEnded(ctx, w.clock.now().Add(-w.Settings.Current().Jobs.Retention)); count == 0 || err != nil {
			return err
		}
	}
}

func (w *Worker) forgetFiles(ctx context.Context) error {
	for file, err := range w.Bus.OldestFiles(ctx, "", 0) {
		if err == nil && time.Now().After(file.ExpiresAt) {
			err = w.Bus.DeleteFile(ctx, file)
		}
		if err != nil {
			return err
		}
	}
	return w.Bus.ForgetBatches(ctx, w.clock.now().Add(-w.Settings.Current().Batches.Retention))
}

func (w *Worker) removeOrphans(ctx context.Context) error {
	before := w.clock.now().Add(-orphanAge)
	return errors.Join(w.Bus.SweepLeftovers(ctx, before), w.Bus.SweepBlobs(ctx, before, w.isHeld))
}

func (w *Worker) isHeld(job subjects.Owner) bool {
	ruling, err := w.askEdge(job.Edge, &subjects.Frame{Kind: subjects.FramePing, Job: job.ID})
	return err == nil && ruling.Verdict != subjects.Gone || !w.Bus.Connected()
}
