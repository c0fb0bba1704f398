package tier

import (
	"bufio"
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// send makes one batch of the jobs in these lanes, if the provider has room for the oldest.
func (q *queue) send(ctx context.Context, lanes []subjects.Lane, oldest *subjects.Job) error {
	client := q.client(q.name)
	if client == nil { // another process has the provider
		return nil
	}
	leave, entered := q.awaitTurn(ctx, oldest)
	if !entered {
		return nil
	}
	defer leave()
	intent := &subjects.Intent{ID: subjects.NewID("intent"), Step: subjects.Gathering, Queue: q.name, CreatedAt: q.now()}
	settings, allowed, open := q.settings(q.name), q.allowanceOf(q.name), q.openTokens(q.name, "")
	w := &watch{Runner: q.Runner, intent: intent, starts: bookmarks{}}
	d := &draft{watch: w, client: client, limit: allowed.next(settings, open, q.now()), mostTokens: allowed.tokenLimit(settings), alone: open == 0}
	if !d.alone && d.limit.tokens < min(int64(oldest.InputTokens), d.mostTokens/2) {
		return nil // until an open batch has ended
	} else if !client.Tagged() && q.seeking(intent.Provider()) {
		return nil // a new batch could be mistaken for the one that is being looked for
	}
	if allowed.failures > 0 { // gathering is much work for a provider that may still be down
		if why, failed := errors.AsType[*provider.BatchError](client.Ping(ctx)); failed {
			q.setBack(q.name, intent, why)
			return nil
		}
	}
	w.note()
	size, err := q.gather(ctx, lanes, d)
	q.sentAt, q.leftJobs = time.Now(), q.leftJobs && err == nil && intent.Lines > 0
	if err == nil && intent.Lines > 0 {
		err = w.create(ctx, client, size)
	}
	// If a step above has failed, the watch goes on from the stored intent, as it would after a crash.
	var firstLook time.Duration
	if w.intent.Step == subjects.Open {
		firstLook = w.nextLook()
	}
	q.working.Go(func() { w.follow(ctx, firstLook) })
	return err
}

// awaitTurn waits until no other batch is being made for the provider. It gives up at the oldest job's deadline, so that
// another queue's slow upload does not keep the next round from moving that job on.
func (r *Runner) awaitTurn(ctx context.Context, oldest *subjects.Job) (leave func(), entered bool) {
	deadline, _ := lifecycle.Deadline(oldest, true)
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	leave, err := enter(ctx, r.sender(oldest.Listed().Provider))
	return leave, err == nil
}

func (r *Runner) sender(provider string) chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.senders[provider] == nil {
		r.senders[provider] = make(chan struct{}, 1)
	}
	return r.senders[provider]
}

// seeking reports whether a batch of the provider is being looked for.
func (r *Runner) seeking(provider string) bool {
	return 0 < r.sum(func(intent *subjects.Intent) int64 {
		if intent.Step == subjects.Creating && intent.Provider() == provider {
			return 1
		}
		return 0
	})
}

// gather stores the intent, has jobs join it, and writes their lines to a blob, whose size it returns. So the upload has a
// known length, and its content is never all in memory.
func (q *queue) gather(ctx context.Context, lanes []subjects.Lane, d *draft) (size int64, err error) {
	if err := d.store(ctx); err != nil {
		return 0, err
	}
	content, sink := io.Pipe()
	buffer := bufio.NewWriterSize(sink, 64<<10)
	d.out = buffer
	written := make(chan struct{})
	go func() {
		defer close(written)
		var err error
		q.leftJobs, err = q.pick(ctx, lanes, d)
		sink.CloseWithError(errors.Join(err, d.flush(ctx), buffer.Flush()))
	}()
	blob, size, err := q.node.Bus.PutBlob(ctx, subjects.Owner{ID: d.intent.ID}, content)
	content.Close()
	<-written
	q.take(d.intent, d.lines)
	d.intent.Blob = blob
	if errors.Is(err, subjects.ErrFull) { // a smaller batch may fit, and its jobs then make room
		q.setBack(q.name, d.intent, &provider.BatchError{Fault: provider.BatchInvalid, Message: "Storage has no room for the batch's lines."})
	}
	if failed := d.storeLines(ctx); failed != nil {
		return 0, errors.Join(err, failed)
	}
	return size, errors.Join(err, d.store(ctx))
}

// create uploads the lines, and asks the provider to make the batch. Only the keeper that gathered an intent does this.
func (w *watch) create(ctx context.Context, client *provider.Batches, size int64) error {
	intent := w.intent
	content, _, err := w.node.Bus.OpenBlob(ctx, intent.Blob)
	if err != nil {
		return err
	}
	batch := provider.NewBatch{Tag: intent.ID, Route: wire.Endpoint(intent.Route), Content: content, Size: size}
	batch.File, err = client.Upload(ctx, batch)
	if batch.File != "" {
		intent.Files = []string{batch.File}
	}
	if why, failed := errors.AsType[*provider.BatchError](err); failed && ctx.Err() == nil {
		return w.refused(ctx, why)
	} else if err != nil {
		return err
	}
	intent.Step, intent.SentAt = subjects.Creating, w.now()
	if err := w.store(ctx); err != nil {
		return err
	}
	remote, err := client.Create(ctx, batch)
	if why, failed := errors.AsType[*provider.BatchError](err); failed && why.Fault != provider.BatchUnsure && ctx.Err() == nil {
		return w.refused(ctx, why)
	} else if err != nil {
		return err
	}
	w.count("made")
	w.metrics.lines.WithLabelValues(intent.Provider(), "sent").Add(float64(intent.Lines))
	w.accepted(intent.Queue)
	intent.Step, intent.Remote, intent.Status = subjects.Open, remote.ID, remote.Status
	err = w.store(ctx)
	if errors.Is(err, subjects.ErrConflict) {
		return w.madeTooLate(ctx, client, remote.ID)
	}
	return errors.Join(err, w.node.Bus.DeleteBlob(ctx, intent.Blob))
}

// madeTooLate deals with a batch whose intent another keeper has taken over meanwhile. That one finds the batch, unless
// it has given up already.
func (w *watch) madeTooLate(ctx context.Context, client *provider.Batches, remote string) error {
	stored, err := w.node.Bus.Intent(ctx, w.intent.ID)
	if errors.Is(err, subjects.ErrNotFound) || err == nil && stored.Step == subjects.Clearing && stored.Remote == "" {
		return client.Cancel(ctx, remote)
	}
	return err
}
