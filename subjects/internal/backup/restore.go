package backup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/blob"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Target is the NATS that a backup is restored into.
type Target struct {
	Conn *conn.Conn
	// Streams names all of Sluice's streams. None of them may exist.
	Streams  []string
	Replicas int
	// MakeStreams makes the streams that have no snapshot, with the queue starting at a sequence.
	MakeStreams func(ctx context.Context, queueSeq uint64) error
	// Blobs must be ready once MakeStreams has returned.
	Blobs *blob.Store
	// Requeue is the last step.
	Requeue func() error
}

// Restore reads the files that Save wrote. If any step fails, it deletes the streams again.
func (t Target) Restore(ctx context.Context, parts []Part, files fs.FS) error {
	var contents manifest
	data, err := fs.ReadFile(files, manifestFile)
	if err == nil {
		_, err = format.Decode(data, &contents)
	}
	if err != nil {
		return fmt.Errorf("read the backup's manifest: %w", err)
	}
	for _, name := range t.Streams {
		if _, err := t.Conn.JSOut.Stream(ctx, name); err == nil {
			return fmt.Errorf("NATS has the stream %s already, and a restore never overwrites", name)
		} else if !errors.Is(err, jetstream.ErrStreamNotFound) {
			return err
		}
	}
	err = t.fill(ctx, parts, files, contents)
	if err == nil {
		return nil
	}
	for _, name := range t.Streams {
		if left := t.Conn.JSOut.DeleteStream(context.WithoutCancel(ctx), name); left != nil && !errors.Is(left, jetstream.ErrStreamNotFound) {
			return errors.Join(err, fmt.Errorf("delete Sluice's streams before you try again: %w", left))
		}
	}
	return err
}

func (t Target) fill(ctx context.Context, parts []Part, files fs.FS, contents manifest) error {
	for _, part := range parts {
		if info, ok := contents.Snapshots[part.Stream]; ok {
			if err := readPart(files, part, func(file io.Reader) error { return restoreSnapshot(ctx, t.Conn, info, t.Replicas, file) }); err != nil {
				return err
			}
		}
	}
	if err := t.MakeStreams(ctx, contents.QueueSeq); err != nil {
		return err
	}
	for _, part := range parts {
		if part.Entries != nil {
			if err := readPart(files, part, func(file io.Reader) error { return t.restoreEntries(ctx, part.Stream, file) }); err != nil {
				return err
			}
		}
	}
	return t.Requeue()
}

func readPart(files fs.FS, part Part, read func(io.Reader) error) error {
	file, err := files.Open(part.Stream)
	if err == nil {
		err = errors.Join(read(file), file.Close())
	}
	if err != nil {
		return fmt.Errorf("restore %s: %w", part.Stream, err)
	}
	return nil
}

func (t Target) restoreEntries(ctx context.Context, stream string, file io.Reader) error {
	bucket := &store.Store{Conn: t.Conn, Name: stream}
	for entries := json.NewDecoder(file); entries.More(); {
		var next entry
		if err := entries.Decode(&next); err != nil {
			return err
		}
		var err error
		if next.Blob != "" {
			_, err = t.Blobs.Put(ctx, next.Blob, "", bytes.NewReader(next.Data))
		} else {
			_, err = bucket.Publish(ctx, next.Subject, next.Data, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
