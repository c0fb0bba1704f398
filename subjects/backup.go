package subjects

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strconv"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
)

// saved is one part of a backup: a whole stream as a snapshot, which keeps sequences and times, or the
// entries of a bucket. A snapshot misses a key that is rewritten meanwhile, so it does not suit those.
type saved struct {
	stream  string
	entries []string
	// first, if set, writes entries that come before those.
	first func(*Bus, context.Context, *json.Encoder) error
}

// backupOrder makes a backup usable although nothing stops for it. Whatever is written last in a step
// is saved first: an outcome before its answer, a record before its blob. And whatever is removed once
// it has been passed on is saved before the place that it goes to. The queue and the timers are left
// out, since the records say all that they do.
var backupOrder = []saved{
	{stream: "KV_" + batchesBucket, first: (*Bus).saveBatches, entries: []string{fileKey("*", "")}},
	{stream: intakeStream},
	{stream: journalStream},
	{stream: outcomesStream},
	{stream: chunksStream},
	{stream: "KV_" + jobsBucket},
	{stream: "OBJ_" + blobsBucket},
	{stream: usageStream},
	{stream: "KV_" + quotasBucket, entries: []string{quotasPrefix + "pauses", quotasPrefix + "limits.>"}},
	{stream: "KV_" + tenantsBucket, entries: []string{tenantsPrefix + ">"}},
	{stream: "KV_" + keysBucket, entries: []string{keysPrefix + ">"}},
}

const manifestFile = "manifest.json"

// manifest is what a restore needs to know beside the parts.
type manifest struct {
	// QueueSeq is past every queue message that a saved record or state names.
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

// Attach connects for Backup or Restore. Unlike Connect it makes no stream, and does not wait for NATS.
func Attach(cfg *config.Config, log *slog.Logger, options ...nats.Option) (*Bus, error) {
	b := &Bus{cfg: cfg, log: log}
	options = append(options, nats.RetryOnFailedConnect(false), nats.CustomInboxPrefix("sluice.inbox.backup"))
	var err error
	if b.out, b.jsOut, err = b.dial("sluice-out", options); err != nil {
		return nil, err
	}
	if b.in, b.jsIn, err = b.dial("sluice-in", options); err != nil {
		b.out.Close()
		return nil, err
	}
	return b, nil
}

// Backup writes all that NATS holds for Sluice, a file at a time. Every job that was accepted before
// the call is in it.
func (b *Bus) Backup(ctx context.Context, create func(name string) (io.Writer, error)) error {
	contents := manifest{Snapshots: map[string]snapshotInfo{}}
	for _, part := range backupOrder {
		file, err := create(part.stream)
		if err == nil {
			err = b.save(ctx, part, file, &contents)
		}
		if err != nil {
			return fmt.Errorf("save %s: %w", part.stream, err)
		}
	}
	queue, err := (&store{bus: b, name: queueStream}).info(ctx, "")
	if err != nil {
		return err
	}
	contents.QueueSeq = queue.LastSeq + 1
	file, err := create(manifestFile)
	if err == nil {
		_, err = file.Write(encode(&contents, nil))
	}
	return err
}

func (b *Bus) save(ctx context.Context, part saved, file io.Writer, contents *manifest) error {
	stream, err := b.jsOut.Stream(ctx, part.stream)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return errors.New("NATS has no such stream: check that the configuration is that of a Sluice which has run")
	} else if err != nil {
		return err
	}
	if version, _ := strconv.Atoi(stream.CachedInfo().Config.Metadata[formatMetadata]); version > formatVersion {
		return fmt.Errorf("%w: version %d", ErrNewerFormat, version)
	}
	if part.entries == nil {
		contents.Snapshots[part.stream], err = b.snapshot(ctx, part.stream, file)
		return err
	}
	out := json.NewEncoder(file)
	if part.first != nil {
		if err := part.first(b, ctx, out); err != nil {
			return err
		}
	}
	return (&store{bus: b, name: part.stream}).saveEntries(ctx, out, part.entries...)
}

func (s *store) saveEntries(ctx context.Context, out *json.Encoder, filters ...string) error {
	for _, filter := range filters {
		err := s.each(ctx, filter, func(msg stored) error { return out.Encode(entry{Subject: msg.Subject, Data: msg.Data}) })
		if err != nil {
			return err
		}
	}
	return nil
}

// each reads from the leader until nothing is left, so it meets a key that is rewritten meanwhile again.
func (s *store) each(ctx context.Context, filter string, visit func(stored) error) error {
	for after := uint64(0); ; {
		msg, err := s.next(ctx, filter, after)
		if err != nil {
			return unlessMissing(err)
		}
		if err := visit(msg); err != nil {
			return err
		}
		after = msg.Seq
	}
}
