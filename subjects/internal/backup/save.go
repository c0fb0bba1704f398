// Package backup copies streams and buckets to files and back. Its caller says which, and in what order.
package backup

import (
	"context"
	"errors"
	"fmt"
	"io"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Part is one file of a backup. Without Entries it is a snapshot of a whole stream, which keeps sequences
// and times. A snapshot misses a key that is rewritten while it is taken, so a bucket with such keys is
// saved as entries instead.
type Part struct {
	Stream string
	// Optional marks a stream that an earlier release does not have. It must be saved as a snapshot.
	Optional bool
	// Entries are the filters of the keys to save.
	Entries []string
	// First, if set, writes entries ahead of those.
	First func(context.Context, *Writer) error
}

const manifestFile = "manifest.json"

// manifest is what a restore needs to know beside the parts.
type manifest struct {
	// QueueSeq is higher than that of every queue message that a saved record or state names.
	QueueSeq  uint64                  `json:"queue_seq"`
	Snapshots map[string]snapshotInfo `json:"snapshots"`
}

// entry is one key of a bucket, or a blob that may be gone by the time that the blobs are saved.
// A later entry replaces an earlier one.
type entry struct {
	Subject string `json:"subject,omitempty"`
	Blob    string `json:"blob,omitempty"`
	Data    []byte `json:"data"`
}

// Writer writes the entries of one part.
type Writer struct {
	// Bucket is the bucket that is being saved.
	Bucket *store.Store
	out    *json.Encoder
}

// Key saves one key.
func (w *Writer) Key(msg store.Message) error {
	return w.out.Encode(entry{Subject: msg.Subject, Data: msg.Data})
}

// Keys saves the keys that match each filter in turn.
func (w *Writer) Keys(ctx context.Context, filters ...string) error {
	for _, filter := range filters {
		if err := w.Bucket.Each(ctx, filter, w.Key); err != nil {
			return err
		}
	}
	return nil
}

// Blob saves a blob's content.
func (w *Writer) Blob(name string, content io.Reader) error {
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return w.out.Encode(entry{Blob: name, Data: data})
}

// Save writes the parts in order, a file each, and then the manifest. Of the stream named queue, it saves
// only the next sequence.
func Save(ctx context.Context, c *conn.Conn, parts []Part, queue string, create func(name string) (io.Writer, error)) error {
	contents := manifest{Snapshots: map[string]snapshotInfo{}}
	for _, part := range parts {
		file, err := create(part.Stream)
		if err == nil {
			err = savePart(ctx, c, part, file, &contents)
		}
		if err != nil {
			return fmt.Errorf("save %s: %w", part.Stream, err)
		}
	}
	state, err := (&store.Store{Conn: c, Name: queue}).Info(ctx, "")
	if err != nil {
		return err
	}
	contents.QueueSeq = state.LastSeq + 1
	file, err := create(manifestFile)
	if err == nil {
		_, err = file.Write(format.Encode(&contents, nil))
	}
	return err
}

func savePart(ctx context.Context, c *conn.Conn, part Part, file io.Writer, contents *manifest) error {
	stream, err := c.JSOut.Stream(ctx, part.Stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) && part.Optional {
		return nil
	} else if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errors.New("NATS has no such stream: check that the configuration is that of a Sluice which has run")
	} else if err != nil {
		return err
	}
	if version := store.FormatOf(stream); version > format.Version {
		return fmt.Errorf("%w: version %d", format.ErrNewerFormat, version)
	}
	if part.Entries == nil {
		contents.Snapshots[part.Stream], err = snapshot(ctx, c, part.Stream, file)
		return err
	}
	w := &Writer{Bucket: &store.Store{Conn: c, Name: part.Stream}, out: json.NewEncoder(file)}
	if part.First != nil {
		if err := part.First(ctx, w); err != nil {
			return err
		}
	}
	return w.Keys(ctx, part.Entries...)
}
