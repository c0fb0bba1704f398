package subjects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/backup"
	"github.com/sluice-llm/sluice/subjects/internal/blob"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// layoutTimeout bounds the wait for a cluster to accept new streams after the restored ones.
const layoutTimeout = time.Minute

// backupParts is ordered so that a backup is consistent although Sluice keeps running. Two rules set the order:
//   - Of two writes that belong together, the later is saved first: an outcome before its answer, a record
//     before its blob. So whatever a saved message names is saved too.
//   - Data that moves from one stream to another is saved at its source first, so it is in at least one.
//
// The queue and the timers are left out, since a restore rebuilds them from the records.
func (b *Bus) backupParts() []backup.Part {
	return []backup.Part{
		{Stream: "KV_" + batchesBucket, First: b.saveBatches, Entries: []string{fileKey("*", ""), intentKey("*"), intentPartKey("*", "*")}},
		{Stream: intakeStream},
		{Stream: journalStream},
		{Stream: webhooksStream, Optional: true},
		{Stream: outcomesStream},
		{Stream: chunksStream},
		{Stream: "KV_" + jobsBucket},
		{Stream: "OBJ_" + blobsBucket},
		{Stream: "KV_" + ownersBucket, Optional: true},
		{Stream: usageStream},
		{Stream: "KV_" + quotasBucket, Entries: []string{quotasPrefix + "pauses", quotasPrefix + "limits.>"}},
		{Stream: "KV_" + tenantsBucket, Entries: []string{tenantsPrefix + ">"}},
		{Stream: "KV_" + keysBucket, Entries: []string{keysPrefix + ">"}},
	}
}

// Attach connects for Backup or Restore. Unlike Connect it makes no stream, and does not wait for NATS.
func Attach(cfg *config.Config, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	return dial(cfg, log, append(options, nats.RetryOnFailedConnect(false), nats.CustomInboxPrefix("sluice.inbox.backup")))
}

// Backup writes all that NATS holds for Sluice, a file at a time. Every job that was accepted before
// the call is in it.
func (b *Bus) Backup(ctx context.Context, create func(name string) (io.Writer, error)) error {
	return backup.Save(ctx, b.conn, b.backupParts(), queueStream, create)
}

// saveBatches copes with a batch that ends during the backup, which deletes its parts and results.
// Each batch is saved either as ended, or with all that it needs to continue.
func (b *Bus) saveBatches(ctx context.Context, w *backup.Writer) error {
	blobs := blob.Store{Bucket: blobsBucket, Stream: &store.Store{Conn: b.conn, Name: "OBJ_" + blobsBucket}}
	err := w.Bucket.Each(ctx, batchKey("*", ""), func(msg store.Message) error {
		batch, err := readBatch(msg)
		for i := 0; err == nil && i < len(batch.Parts); i++ {
			var content io.Reader
			content, _, err = blobs.Open(ctx, batch.Parts[i].Blob)
			if err == nil {
				err = w.Blob(batch.Parts[i].Blob, content)
			}
		}
		return errors.Join(store.IgnoreNotFound(err), w.Key(msg))
	})
	if err != nil {
		return err
	}
	// States come before results, so that no state counts a result that is not saved.
	if err := w.Keys(ctx, openBatchKey("*"), batchStateKey("*"), resultKeys("*")); err != nil {
		return err
	}
	// A batch that ended meanwhile has lost its results, so its newer state replaces the saved one.
	return w.Bucket.Each(ctx, batchStateKey("*"), func(msg store.Message) error {
		var state BatchState
		if _, err := format.Decode(msg.Data, &state); err != nil || state.EndedAt.IsZero() {
			return err
		}
		return w.Key(msg)
	})
}

// Restore fills a NATS that has none of Sluice's streams from the files that Backup wrote. The queue
// comes back empty, so requeue has to queue the Unfinished jobs. If any step fails, the streams are
// removed again: a Sluice that started on half of them would strand jobs.
func (b *Bus) Restore(ctx context.Context, files fs.FS, requeue func() error) error {
	target := backup.Target{Conn: b.conn, Replicas: b.cfg.NATS.Replicas, MakeStreams: b.makeStreams, Blobs: &b.blobs, Requeue: requeue}
	for _, part := range b.layout(config.AllRoles) {
		target.Streams = append(target.Streams, part.config.Name)
	}
	return target.Restore(ctx, b.backupParts(), files)
}

// makeStreams makes the streams that a restore has no snapshot of. The queue starts at queueSeq: restored
// jobs name their old queue messages, which are deleted by sequence, so no new message may reuse one.
func (b *Bus) makeStreams(ctx context.Context, queueSeq uint64) error {
	ctx, cancel := context.WithTimeout(ctx, layoutTimeout)
	defer cancel()
	for _, part := range b.layout(config.AllRoles) {
		if part.config.Name == queueStream {
			part.config.FirstSeq = queueSeq
			err := conn.AwaitPeers(ctx, func() error {
				_, err := store.Ensure(ctx, b.conn, nil, part.config)
				return err
			})
			if err != nil {
				return fmt.Errorf("make the queue: %w", err)
			}
		}
	}
	if err := b.awaitLayout(ctx, config.AllRoles); err != nil {
		return fmt.Errorf("make the other streams: %w", err)
	}
	return nil
}
