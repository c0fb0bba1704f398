package tier

import (
	"context"
	"errors"
	"net/http"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
)

// refused deals with a batch of which no line has run. The lines that are to blame fail, and the others wait again.
func (w *watch) refused(ctx context.Context, why *provider.BatchError) error {
	intent, client := w.intent, w.client(w.intent.Queue)
	lines, err := w.node.Bus.IntentLines(ctx, intent.ID)
	if err != nil || client == nil {
		return err
	}
	if why.Fault == provider.BatchInvalid {
		if err := w.blame(ctx, client, lines, why); err != nil {
			return err
		}
	} else {
		w.setBack(intent.Queue, intent, why)
	}
	if why.Fault == provider.BatchOverLimit && len(lines) == 1 && w.openTokens(intent.Queue, intent.ID) == 0 {
		w.letOthersPass(ctx, lines)
	}
	w.count("refused")
	if why.Fault != provider.BatchUnsure && len(intent.Files) == 0 { // no upload is left to look for
		err, intent.Blob = w.node.Bus.DeleteBlob(ctx, intent.Blob), ""
	}
	return errors.Join(err, w.abandon(ctx))
}

// blame fails the lines that have spoiled a batch. If they are not known, it has the next batch halved.
func (w *watch) blame(ctx context.Context, client *provider.Batches, lines []subjects.IntentLine, why *provider.BatchError) (err error) {
	intent, guilty := w.intent, map[int]provider.BatchLine{}
	for index, body := range why.Lines {
		if index < len(lines) {
			guilty[index] = provider.BatchLine{Status: http.StatusBadRequest, Body: body}
		}
	}
	if len(guilty) == 0 {
		w.setBack(w.likelyAtFault(intent.Queue, lines, w.now()), intent, why)
		if len(lines) == 1 { // the fault may also be the provider's, so the line counts as one that did not run
			guilty[0] = provider.BatchLine{}
		}
	}
	for index, result := range guilty {
		w.keepApart(intent.Queue.Quota, lines[index].Tenant, w.now())
		err = errors.Join(err, w.settle(ctx, client, lines[index], result))
	}
	return err
}

// letOthersPass hides a job from its queue for a while. The provider had no room for it alone, so either it is too large or
// someone else has filled the provider's queue. Sluice cannot tell which, and in the first case it would block its lane.
func (w *watch) letOthersPass(ctx context.Context, job []subjects.IntentLine) {
	wait := regrowPolls * w.settings(w.intent.Queue).Poll
	if !w.intent.Deadline.IsZero() {
		wait = min(wait, w.intent.Deadline.Sub(w.now()))
	}
	hidden := &subjects.Intent{ID: subjects.NewID("intent"), Queue: w.intent.Queue} // it is never stored
	w.take(hidden, job)
	w.working.Go(func() {
		async.Sleep(ctx, wait)
		w.letGo(hidden.ID)
		w.rewind(hidden.Queue, w.starts)
	})
}

// abandon ends an intent that has no batch. Once that is stored its jobs are free, whatever their states say.
func (w *watch) abandon(ctx context.Context) error {
	lines, err := w.node.Bus.IntentLines(ctx, w.intent.ID)
	if err != nil {
		return err
	}
	w.intent.Step = subjects.Clearing
	w.mayReturn.Store(true)
	if err := w.node.Bus.SwapIntent(ctx, w.intent); err != nil {
		return err
	}
	defer w.note()
	return eachLine(lines, nil, func(line subjects.IntentLine) error {
		j, waits, err := w.find(ctx, w.intent.ID, line)
		if !waits || j.state.Intent == "" {
			return err
		}
		return w.carryOut(ctx, j, w.next(j, lifecycle.Throttled{}))
	})
}
