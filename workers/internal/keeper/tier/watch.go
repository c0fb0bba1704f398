package tier

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const (
	// clockSkew is how far a provider's clock may be from Sluice's.
	clockSkew = 2 * time.Minute
	// longestSilence is how long a provider may fail to say what became of a batch, before that counts as lost.
	longestSilence = 24 * time.Hour
	// longestLife is when providers drop a batch's results. One that has not ended by then is given up.
	longestLife = 30 * 24 * time.Hour
	// deleteTries is how often the deletion of remote files is tried.
	deleteTries = 20
)

// watch takes one intent to its end.
type watch struct {
	*Runner
	intent *subjects.Intent
	// mayReturn is set if any of the intent's jobs may be back in its lane.
	mayReturn atomic.Bool
	hasLetGo  bool
	// starts says where its jobs begin in each lane. It is nil if another keeper has gathered them.
	starts bookmarks
	// settled marks the lines whose results have been dealt with, so that a second reading soon gets past them.
	settled []bool
	// failing times how long the provider has failed every request, and missing how long it has had no such batch.
	failing, missing streak
	deleteFailures   int
	// ended counts the intent's jobs, from the first on, that are known to have ended.
	ended int
}

// streak times how long a condition has been true without a break.
type streak struct{ since time.Time }

// observe notes whether the condition is true now, and returns for how long it has been.
func (s *streak) observe(isTrue bool) time.Duration {
	if !isTrue {
		s.since = time.Time{}
		return 0
	} else if s.since.IsZero() {
		s.since = time.Now()
	}
	return time.Since(s.since)
}

// follow returns once the intent is gone, or ctx has ended.
func (w *watch) follow(ctx context.Context, firstLook time.Duration) {
	for wait := firstLook; async.Sleep(ctx, wait); {
		stored, err := w.node.Bus.Intent(ctx, w.intent.ID)
		if errors.Is(err, subjects.ErrNotFound) {
			err = w.forget(ctx)
			if err == nil {
				return
			}
		} else if err == nil {
			if stored.Revision != w.intent.Revision { // another keeper has worked on it
				w.mayReturn.Store(true)
			}
			w.intent = stored
			w.note()
			wait, err = w.look(ctx)
		}
		if _, fromProvider := errors.AsType[*provider.BatchError](err); err != nil && !fromProvider {
			wait = 4 * cluster.RetryPause
			w.mayReturn.Store(true)
		}
		if !errors.Is(err, subjects.ErrConflict) && ctx.Err() == nil {
			w.node.Warn("follow a remote batch", err)
		}
	}
}

// note gives the Runner a copy of the intent, and lets the queue see its jobs again once it no longer holds them.
func (w *watch) note() {
	w.mu.Lock()
	w.intents[w.intent.ID] = *w.intent
	w.mu.Unlock()
	if !w.intent.HoldsJobs() {
		w.letJobsGo()
	}
}

func (w *watch) letJobsGo() {
	if w.hasLetGo {
		return
	}
	w.hasLetGo = true
	w.letGo(w.intent.ID)
	if w.mayReturn.Load() {
		w.rewind(w.intent.Queue, w.starts)
	}
}

// forget stops watching an intent that is no longer stored.
func (w *watch) forget(ctx context.Context) error {
	// Another keeper has removed it, and this one may have gone on reserving after that.
	if w.intent.Step == subjects.Gathering {
		if err := w.settleBudgets(ctx); err != nil {
			return err
		}
	}
	w.mayReturn.Store(true)
	w.letJobsGo()
	w.mu.Lock()
	defer w.mu.Unlock()
	delete(w.intents, w.intent.ID)
	return nil
}

func (w *watch) store(ctx context.Context) error {
	err := w.node.Bus.SwapIntent(ctx, w.intent)
	if err == nil {
		w.note()
	}
	return err
}

func (w *watch) count(event string) {
	w.metrics.batches.WithLabelValues(w.intent.Provider(), event).Inc()
}

// look takes the intent as far as it can go now, and returns the time until the next look.
func (w *watch) look(ctx context.Context) (wait time.Duration, err error) {
	intent, client, was := w.intent, w.client(w.intent.Queue), w.intent.Step
	switch {
	case intent.Step == subjects.Gathering: // its keeper has failed or died
		return 0, w.abandon(ctx)
	case client == nil && w.router.ProviderGone(intent.Provider()):
		w.node.Log.Warn("a remote batch is left behind, since its provider is no longer configured", "provider", intent.Provider(), "batch", intent.Remote)
		if err := w.settleBudgets(ctx); err != nil {
			return 0, err
		}
		return 0, w.node.Bus.DeleteIntent(ctx, intent)
	case client == nil:
		return time.Second, nil
	case intent.Step == subjects.Clearing:
		return w.clear(ctx, client)
	}
	if err := w.decideToCancel(ctx); err != nil {
		return 0, err
	}
	if intent.Step == subjects.Creating {
		err = w.seek(ctx, client)
	} else if intent.Remote == "" {
		err = w.prove(ctx, client)
	} else {
		err = w.poll(ctx, client)
	}
	if _, fromProvider := errors.AsType[*provider.BatchError](err); err != nil && !fromProvider || ctx.Err() != nil {
		return 0, err
	} else if intent.Step != was {
		return 0, err
	}
	if failed := w.giveUpIfDue(ctx, client, err); failed != nil {
		return 0, failed
	}
	return w.nextLook(), err
}

func (w *watch) nextLook() time.Duration {
	intent, settings := w.intent, w.settings(w.intent.Queue)
	wait, next := settings.Poll, intent.Deadline
	if !intent.CancelledAt.IsZero() {
		next = intent.CancelledAt.Add(settings.CancelWait)
	}
	if !next.IsZero() && intent.HoldsJobs() {
		wait = min(wait, next.Sub(w.now()))
	}
	return wait
}

// decideToCancel marks a batch whose deadline has come, or whose jobs have all ended.
func (w *watch) decideToCancel(ctx context.Context) error {
	intent := w.intent
	if !intent.CancelledAt.IsZero() {
		return nil
	}
	if intent.Deadline.IsZero() || w.now().Before(intent.Deadline) {
		wanted, err := w.anyJobWaits(ctx)
		if wanted || err != nil {
			return err
		}
	}
	intent.CancelledAt = w.now()
	return w.store(ctx)
}

func (w *watch) anyJobWaits(ctx context.Context) (bool, error) {
	for w.ended < w.intent.Lines {
		lines, err := w.node.Bus.IntentPart(ctx, w.intent.ID, w.ended/subjects.LinesPerPart)
		first := w.ended % subjects.LinesPerPart
		if errors.Is(err, subjects.ErrNotFound) || err == nil && first >= len(lines) { // a backup can lack the list
			return true, nil
		} else if err != nil {
			return true, err
		}
		for _, line := range lines[first:] {
			if _, waits, err := w.find(ctx, w.intent.ID, line); waits || err != nil {
				return true, err
			}
			w.ended++
		}
	}
	return false, nil
}

// giveUpIfDue moves the jobs on without their results, once those are overdue or lost. failure is that of this look.
func (w *watch) giveUpIfDue(ctx context.Context, client *provider.Batches, failure error) error {
	intent, settings := w.intent, w.settings(w.intent.Queue)
	failing := w.failing.observe(failure != nil)
	missing := w.missing.observe(intent.Remote != "" && provider.HasFault(failure, provider.BatchMissing))
	if failing > longestSilence || missing > patience(settings) || w.now().Sub(intent.CreatedAt) > longestLife {
		w.node.Log.Warn("a remote batch is lost; its jobs count as failed", "provider", intent.Provider(), "batch", intent.Remote)
		w.count("lost")
		return w.finish(ctx, client, nil)
	}
	if !intent.HoldsJobs() || intent.CancelledAt.IsZero() || w.now().Sub(intent.CancelledAt) < settings.CancelWait {
		return nil
	}
	if err := w.moveRest(ctx, client, nil); err != nil {
		return err
	}
	intent.Released = true
	return w.store(ctx)
}

// poll asks after the batch, and reads its results once it has ended.
func (w *watch) poll(ctx context.Context, client *provider.Batches) error {
	intent := w.intent
	remote, err := client.Get(ctx, intent.Remote)
	if err != nil {
		return err
	}
	for _, file := range remote.Files {
		if !slices.Contains(intent.Files, file) {
			intent.Files = append(intent.Files, file)
		}
	}
	if remote.Refusal != nil {
		return w.refused(ctx, remote.Refusal)
	}
	if remote.Status != intent.Status || remote.Done != intent.Done {
		intent.Status, intent.Done = remote.Status, remote.Done
		if err := w.store(ctx); err != nil {
			return err
		}
	}
	if remote.Ended {
		return w.readResults(ctx, client, remote)
	} else if intent.CancelledAt.IsZero() || remote.Cancelling {
		return nil
	}
	err = client.Cancel(ctx, remote.ID)
	if err == nil {
		w.count("cancelled")
	}
	return err
}

// clear deletes the provider's copies of the prompts and answers, and then the intent.
func (w *watch) clear(ctx context.Context, client *provider.Batches) (wait time.Duration, err error) {
	if err := w.settleBudgets(ctx); err != nil {
		return 0, err
	}
	intent, files := w.intent, w.intent.Files
	if len(files) == 0 && intent.Blob != "" && intent.Lines > 0 { // the reply to an upload may have been lost
		files, err = client.FindUploads(ctx, intent.ID, intent.CreatedAt.Add(-clockSkew))
	}
	if err == nil {
		err = client.Delete(ctx, intent.Remote, files...)
	}
	if err != nil {
		w.deleteFailures++
		if w.deleteFailures < deleteTries || ctx.Err() != nil {
			return w.settings(intent.Queue).Poll, err
		}
		w.node.Log.Warn("a remote batch's data could not be deleted; delete it by hand", "provider", intent.Provider(), "batch", intent.Remote, "files", files)
	}
	return 0, w.node.Bus.DeleteIntent(ctx, intent)
}
