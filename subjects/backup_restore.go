package subjects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
)

// layoutPatience bounds the wait for a cluster to settle on the restored streams.
const layoutPatience = time.Minute

// Restore fills a NATS that has none of Sluice's streams from the files that Backup wrote. The queue
// comes back empty, so requeue has to queue the Unfinished jobs. If any step fails, the streams are
// removed again: a Sluice that started on half of them would strand jobs.
func (b *Bus) Restore(ctx context.Context, files fs.FS, requeue func() error) error {
	var contents manifest
	data, err := fs.ReadFile(files, manifestFile)
	if err == nil {
		_, err = decode(data, &contents)
	}
	if err != nil {
		return fmt.Errorf("read the backup's manifest: %w", err)
	}
	layout := b.layout(config.AllRoles)
	for _, part := range layout {
		if _, err := b.jsOut.Stream(ctx, part.config.Name); err == nil {
			return fmt.Errorf("NATS has the stream %s already, and a restore never overwrites", part.config.Name)
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	if err = b.restore(ctx, files, contents); err == nil {
		err = requeue()
	}
	if err == nil {
		return nil
	}
	for _, part := range layout {
		if left := b.jsOut.DeleteStream(context.WithoutCancel(ctx), part.config.Name); left != nil && !errors.Is(left, jetstream.ErrStreamNotFound) {
			return errors.Join(err, fmt.Errorf("delete Sluice's streams before you try again: %w", left))
		}
	}
	return err
}

func (b *Bus) restore(ctx context.Context, files fs.FS, contents manifest) error {
	for _, part := range backupOrder {
		if info, ok := contents.Snapshots[part.stream]; ok {
			if err := readPart(files, part, func(file io.Reader) error { return b.restoreSnapshot(ctx, info, file) }); err != nil {
				return err
			}
		}
	}
	settling, cancel := context.WithTimeout(ctx, layoutPatience)
	defer cancel()
	for _, part := range b.layout(config.AllRoles) {
		// Ended jobs name their old queue messages, which are removed by sequence. No new one may take those.
		if part.config.FirstSeq = contents.QueueSeq; part.config.Name == queueStream {
			if _, err := b.ensureStream(settling, nil, part.config); err != nil {
				return fmt.Errorf("make the queue: %w", err)
			}
		}
	}
	if err := b.awaitLayout(settling, config.AllRoles); err != nil {
		return fmt.Errorf("make the other streams: %w", err)
	}
	for _, part := range backupOrder {
		if part.entries != nil {
			if err := readPart(files, part, func(file io.Reader) error { return b.restoreEntries(ctx, part.stream, file) }); err != nil {
				return err
			}
		}
	}
	return nil
}

func readPart(files fs.FS, part saved, read func(io.Reader) error) error {
	file, err := files.Open(part.stream)
	if err == nil {
		err = errors.Join(read(file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("restore %s: %w", part.stream, err)
	}
	return nil
}

func (b *Bus) restoreEntries(ctx context.Context, stream string, file io.Reader) error {
	bucket := &store{bus: b, name: stream}
	for entries := json.NewDecoder(file); entries.More(); {
		var next entry
		if err := entries.Decode(&next); err != nil {
			return err
		}
		var err error
		if next.Blob != "" {
			err = b.restoreBlob(ctx, next)
		} else {
			_, err = bucket.publish(ctx, next.Subject, next.Data, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// Unfinished visits the record of every job that has no outcome, oldest first. It misses none.
func (b *Bus) Unfinished(ctx context.Context, visit func(*Record) error) error {
	return b.jobs.each(ctx, recordKey("*", ""), func(msg stored) error {
		record, err := readRecord(msg)
		if err != nil {
			return err
		}
		if _, err := b.Outcome(ctx, record.ID, record.Tenant); !errors.Is(err, ErrNotFound) {
			return err
		}
		return visit(record)
	})
}
