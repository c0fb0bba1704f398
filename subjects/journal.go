package subjects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// WriteJournal notes what to book for an edge's open calls if the edge dies. A call that skipped the
// queue has no other trace. It returns the sequence of the first message written.
func (b *Bus) WriteJournal(ctx context.Context, edge string, events []UsageEvent) (first uint64, err error) {
	for some := range slices.Chunk(events, EventsPerMessage) {
		seq, err := b.journal.publish(ctx, journalPrefix+edge, encodeUsage(some), nil)
		if err != nil {
			return 0, fmt.Errorf("write the journal: %w", err)
		}
		if first == 0 {
			first = seq
		}
	}
	return first, nil
}

// TrimJournal removes an edge's notes before a sequence, or all for zero.
func (b *Bus) TrimJournal(ctx context.Context, edge string, before uint64) error {
	return b.journal.purge(ctx, journalPrefix+edge, before)
}

// SettleJournals passes to book, and then removes, the journal of every edge that has not written
// for that long. A live edge rewrites its open calls well within a lease.
func (b *Bus) SettleJournals(ctx context.Context, silence time.Duration, book func(context.Context, ...UsageEvent) error) error {
	state, err := b.journal.info(ctx, journalPrefix+"*")
	if err != nil {
		return err
	}
	for subject := range state.Subjects {
		newest, err := b.journal.last(ctx, subject)
		if errors.Is(err, ErrNotFound) || err == nil && state.Now.Sub(newest.Time) < silence {
			continue
		} else if err != nil {
			return err
		}
		edge := strings.TrimPrefix(subject, journalPrefix)
		if _, err := b.AskEdge(ctx, edge, &Frame{Kind: FrameProbe}); err == nil {
			continue // it was NATS that was away
		}
		for events, err := range decoded(b.journal.forward(ctx, subject, 0), func(msg stored) ([]UsageEvent, error) { return DecodeUsage(msg.Data) }) {
			if err == nil {
				err = book(ctx, events...)
			}
			if err != nil {
				return err
			}
		}
		if err := b.TrimJournal(ctx, edge, newest.Seq+1); err != nil {
			return err
		}
	}
	return nil
}
