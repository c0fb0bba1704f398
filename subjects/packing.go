package subjects

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const packsAtOnce = 4

// PackStreams takes the streams of the jobs that ended before a time one step on: it packs their frames, or removes
// those that were packed before that time. So a pack is on disk by the time that its frames go. The frames that are left
// are the list of what there is to do, and every step is safe to repeat.
func (b *Bus) PackStreams(ctx context.Context, before time.Time) error {
	if b.missingChunksPermission != "" {
		return nil
	}
	if stored, err := b.chunks.Info(ctx, ""); err != nil || stored.Messages == 0 || b.besideReleasedEdge(ctx) {
		return err
	}
	stored, err := b.chunks.Info(ctx, chunksPrefix+">")
	if err != nil {
		return err
	}
	var group errgroup.Group // one stream's failure does not stop the others
	group.SetLimit(packsAtOnce)
	for _, subject := range slices.Sorted(maps.Keys(stored.Subjects)) {
		id, call, _ := strings.Cut(strings.TrimPrefix(subject, chunksPrefix), ".")
		if ctx.Err() == nil {
			group.Go(func() error { return b.packStream(ctx, id, unescape(call), before) })
		}
	}
	return group.Wait()
}

func (b *Bus) packStream(ctx context.Context, id, call string, before time.Time) error {
	outcome, err := b.Outcome(ctx, id, "")
	if err != nil || !outcome.StoredAt.Before(before) {
		return store.IgnoreNotFound(err)
	}
	names, err := b.packsOf(ctx, id, call)
	if err != nil {
		return err
	}
	var newest packName
	if len(names) > 0 {
		newest = slices.MaxFunc(names, func(a, b packName) int { return cmp.Compare(a.last, b.last) })
	}
	// Frames can follow a pack: its keeper died, or a worker that had lost the job wrote on.
	if _, err := b.chunks.Next(ctx, chunksSubject(id, call), newest.last); err == nil {
		return b.packFrames(ctx, &outcome.Label, call, newest.last)
	} else if len(names) == 0 || !errors.Is(err, ErrNotFound) {
		return store.IgnoreNotFound(err)
	}
	stored, err := b.jobs.Last(ctx, newest.key())
	if err != nil || !stored.Time.Before(before) || b.besideReleasedEdge(ctx) {
		return store.IgnoreNotFound(err)
	}
	return b.chunks.Purge(ctx, chunksSubject(id, call), newest.last+1)
}

// packFrames packs a call's frames after a sequence.
func (b *Bus) packFrames(ctx context.Context, job *Label, call string, after uint64) error {
	record, err := b.Record(ctx, job.ID, job.Tenant)
	if err != nil {
		return store.IgnoreNotFound(err)
	} else if record.Erased {
		return b.chunks.Purge(ctx, chunksSubject(job.ID, call), 0)
	}
	var open *pack
	for msg, err := range b.chunks.Forward(ctx, chunksSubject(job.ID, call), after) {
		var chunk Chunk
		if err == nil {
			chunk, err = readChunk(msg)
		}
		switch {
		case err != nil:
			return err
		case open == nil:
			open = newPack(job.ID, call, chunk)
		case chunk.N < open.nextN(): // a write that was repeated
		case open.takes(chunk):
			open.add(chunk)
		default:
			if err := b.storePack(ctx, record, open); err != nil {
				return err
			}
			open = newPack(job.ID, call, chunk)
		}
	}
	if open == nil {
		return nil
	}
	return b.storePack(ctx, record, open)
}

// storePack writes only while the job's record is unchanged, so it never brings back what has been erased.
func (b *Bus) storePack(ctx context.Context, record *Record, p *pack) error {
	header := store.Expecting(record.Order)
	header.Set(jetstream.ExpectedLastSubjSeqSubjHeader, recordKey(record.ID, record.Tenant))
	if _, err := b.jobs.Publish(ctx, p.name.key(), p.encode(), header); err != nil {
		return fmt.Errorf("pack the stream of %s: %w", record.ID, err)
	}
	return nil
}

// deniedChunks finds a subject that a worker needs to read frames back. The first release's permissions lack both.
func (b *Bus) deniedChunks() (string, error) {
	for _, read := range []string{"DIRECT.GET.", "STREAM.MSG.GET."} {
		subject := jetstream.DefaultAPIPrefix + read + chunksStream
		if permitted, err := b.conn.MayPublish(subject); !permitted {
			return subject, err
		}
	}
	return "", nil
}
