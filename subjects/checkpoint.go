package subjects

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var checkpointKey = jobsPrefix + "checkpoint"

// checkpoint is a revision of the jobs bucket. Every job that a power cut can strand has a record or a state after it.
type checkpoint struct {
	Revision uint64 `json:"revision"`
}

// Checkpoint returns the revision that SetCheckpoint stored, or zero.
func (b *Bus) Checkpoint(ctx context.Context) (uint64, error) {
	stored, _, err := store.Load[checkpoint](ctx, b.jobs, checkpointKey)
	return stored.Revision, store.IgnoreNotFound(err)
}

// SetCheckpoint stores the revision of the jobs bucket up to which no job needs checking after a power cut.
func (b *Bus) SetCheckpoint(ctx context.Context, revision uint64) error {
	_, err := b.jobs.Publish(ctx, checkpointKey, format.Encode(&checkpoint{revision}, nil), nil)
	return err
}

// Positions says how far the jobs bucket and the queue have come. A job whose queue message comes after QueueLast has
// a record or a state after Jobs, since one of those is written after each message.
type Positions struct {
	Jobs uint64
	// QueueFirst is the oldest message, or the next one if the queue is empty.
	QueueFirst, QueueLast uint64
}

// Positions reads them, the bucket's first.
func (b *Bus) Positions(ctx context.Context) (Positions, error) {
	jobs, err := b.jobs.Info(ctx, "")
	if err != nil {
		return Positions{}, err
	}
	queue, err := b.queue.Info(ctx, "")
	if queue.Messages == 0 {
		queue.FirstSeq = queue.LastSeq + 1
	}
	return Positions{Jobs: jobs.LastSeq, QueueFirst: queue.FirstSeq, QueueLast: queue.LastSeq}, err
}

// JobsWritten passes to visit the ids of the jobs whose record or state was written after both a revision and a time.
// They come in groups, newest first, and a job can be in two. It reads from the leader, and so misses none.
func (b *Bus) JobsWritten(ctx context.Context, after uint64, since time.Time, visit func(ids []string) error) error {
	const width = 512
	state, err := b.jobs.Info(ctx, "")
	if err != nil {
		return err
	}
	after = max(after, max(state.FirstSeq, 1)-1)
	for through := state.LastSeq; through > after; {
		from := max(through-min(width, through), after)
		ids, oldest, err := b.jobsBetween(ctx, from, through)
		if err == nil && len(ids) > 0 {
			err = visit(ids)
		}
		if err != nil || !oldest.IsZero() && oldest.Before(since) {
			return err
		}
		through = from
	}
	return nil
}

// jobsBetween reads single messages of any kind. For a page, or for one kind, the server would go over the whole bucket.
func (b *Bus) jobsBetween(ctx context.Context, after, through uint64) (ids []string, oldest time.Time, err error) {
	seen := map[string]bool{}
	for after < through {
		msg, err := b.jobs.Next(ctx, jobsPrefix+">", after)
		if errors.Is(err, ErrNotFound) || msg.Seq > through {
			break
		} else if err != nil {
			return nil, oldest, err
		}
		if oldest.IsZero() {
			oldest = msg.Time
		}
		after = msg.Seq
		kind, rest, _ := strings.Cut(strings.TrimPrefix(msg.Subject, jobsPrefix), ".")
		id, _, _ := strings.Cut(rest, ".")
		if (kind == "job" || kind == "state") && !seen[id] {
			ids, seen[id] = append(ids, id), true
		}
	}
	return ids, oldest, nil
}
