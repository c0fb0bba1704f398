package subjects

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// writeOffSuffix keeps workers' notes apart from an edge's own, which the edge trims.
const writeOffSuffix = "-off"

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

// WriteOff notes what to book for a queued call whose edge seems dead. It is not booked at once, since
// the ledger keeps a job's first row, and an edge that comes back may yet have the call made.
func (b *Bus) WriteOff(ctx context.Context, edge string, event UsageEvent) error {
	_, err := b.WriteJournal(ctx, edge+writeOffSuffix, []UsageEvent{event})
	return err
}

// BookJournals passes to book, and then removes, the notes of every edge that does not answer and has
// had none added for that long. A live edge rewrites its open calls well within a lease.
func (b *Bus) BookJournals(ctx context.Context, silence time.Duration, book func(context.Context, ...UsageEvent) error) error {
	state, err := b.journal.info(ctx, journalPrefix+"*")
	if err != nil {
		return err
	}
	newest := map[string]stored{}
	for subject := range state.Subjects {
		last, err := b.journal.last(ctx, subject)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		edge, writeOffs := strings.CutSuffix(strings.TrimPrefix(subject, journalPrefix), writeOffSuffix)
		// An edge that is there so much later has long found its messages gone, and booked their calls.
		if writeOffs && state.Now.Sub(last.Time) >= 2*silence && b.edgeAnswers(ctx, edge) {
			if err := b.TrimJournal(ctx, edge+writeOffSuffix, last.Seq+1); err != nil {
				return err
			}
		} else if last.Seq > newest[edge].Seq {
			newest[edge] = last
		}
	}
	for edge, last := range newest {
		if state.Now.Sub(last.Time) < silence || b.edgeAnswers(ctx, edge) { // it may be NATS that was away
			continue
		}
		// Write-offs go first. The edge's own note of the same call may be from before it was queued.
		for _, name := range []string{edge + writeOffSuffix, edge} {
			if err := b.bookJournal(ctx, name, last.Seq, book); err != nil {
				return err
			}
		}
	}
	return nil
}

func (b *Bus) edgeAnswers(ctx context.Context, edge string) bool {
	_, err := b.AskEdge(ctx, edge, &Frame{Kind: FramePing})
	return err == nil
}

func (b *Bus) bookJournal(ctx context.Context, name string, through uint64, book func(context.Context, ...UsageEvent) error) error {
	for events, err := range decoded(b.journal.forward(ctx, journalPrefix+name, 0), func(msg stored) ([]UsageEvent, error) { return DecodeUsage(msg.Data) }) {
		if err == nil {
			err = book(ctx, events...)
		}
		if err != nil {
			return err
		}
	}
	return b.TrimJournal(ctx, name, through+1)
}
