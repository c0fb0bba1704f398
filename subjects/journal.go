package subjects

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// writeOffSuffix gives workers' entries their own subject, so that the edge does not trim them with its
// own.
const writeOffSuffix = "-off"

// WriteJournal records what to book for an edge's open calls if the edge dies. A job's last entry
// counts. It returns the sequence of the first message written.
func (b *Bus) WriteJournal(ctx context.Context, edge string, events []UsageEvent) (first uint64, err error) {
	for message := range usageMessages(events) {
		seq, err := b.journal.Publish(ctx, journalPrefix+edge, message, nil)
		if err != nil {
			return 0, fmt.Errorf("write the journal: %w", err)
		}
		if first == 0 {
			first = seq
		}
	}
	return first, nil
}

// TrimJournal removes an edge's entries before a sequence, or all of them if that is zero.
func (b *Bus) TrimJournal(ctx context.Context, edge string, before uint64) error {
	return b.journal.Purge(ctx, journalPrefix+edge, before)
}

// WriteOff records what to book for a queued call whose edge seems dead. It is not booked at once: the
// ledger keeps only a job's first row, and the edge may come back and still have the call made.
func (b *Bus) WriteOff(ctx context.Context, edge string, event UsageEvent) error {
	_, err := b.WriteJournal(ctx, edge+writeOffSuffix, []UsageEvent{event})
	return err
}

// BookJournals books and then removes the journal of every dead edge. An edge counts as dead if its journal has had no
// new entry for the length of silence, and it has answered no ping in the second half of that time, which BookJournals
// waits out. A live edge rewrites its open calls well within a lease.
func (b *Bus) BookJournals(ctx context.Context, silence time.Duration, book func(context.Context, ...UsageEvent) error) error {
	state, err := b.journal.Info(ctx, journalPrefix+"*")
	if err != nil {
		return err
	}
	newest := map[string]store.Message{}
	for subject := range state.Subjects {
		last, err := b.journal.Last(ctx, subject)
		if errors.Is(err, ErrNotFound) {
			continue
		} else if err != nil {
			return err
		}
		edge, writeOffs := strings.CutSuffix(strings.TrimPrefix(subject, journalPrefix), writeOffSuffix)
		// An edge that answers this long after a write-off has already noticed that its queue messages are
		// gone, and has booked those calls itself.
		if writeOffs && state.Now.Sub(last.Time) >= 2*silence && b.edgeAnswers(ctx, edge) {
			if err := b.TrimJournal(ctx, edge+writeOffSuffix, last.Seq+1); err != nil {
				return err
			}
		} else if last.Seq > newest[edge].Seq {
			newest[edge] = last
		}
	}
	maps.DeleteFunc(newest, func(_ string, last store.Message) bool { return state.Now.Sub(last.Time) < silence/2 })
	for _, edge := range b.silentAmong(ctx, slices.Collect(maps.Keys(newest)), silence/2) {
		if err := b.bookIfDead(ctx, edge, newest[edge].Seq, book); err != nil {
			return err
		}
	}
	return nil
}

// silentAmong returns the edges that answer no ping for that long. A journal is also silent while its stream has no
// leader, so one lost ping proves nothing, and a live edge's calls would be booked before they had run.
func (b *Bus) silentAmong(ctx context.Context, edges []string, patience time.Duration) []string {
	for giveUp := time.Now().Add(patience); ; {
		edges = slices.DeleteFunc(edges, func(edge string) bool { return b.edgeAnswers(ctx, edge) })
		if len(edges) == 0 || !time.Now().Before(giveUp) || !async.Sleep(ctx, patience/8) {
			return edges
		}
	}
}

// bookIfDead looks at the journal once more. That also shows that NATS answers, so that a last ping counts.
func (b *Bus) bookIfDead(ctx context.Context, edge string, lastSeq uint64, book func(context.Context, ...UsageEvent) error) error {
	latest, err := b.journal.Last(ctx, journalPrefix+edge)
	if err := store.IgnoreNotFound(err); err != nil || latest.Seq > lastSeq || b.edgeAnswers(ctx, edge) {
		return err
	}
	// The edge's own entries go first, since only the edge knows whether a call had started.
	for _, name := range []string{edge, edge + writeOffSuffix} {
		if err := b.bookJournal(ctx, name, lastSeq, book); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bus) edgeAnswers(ctx context.Context, edge string) bool {
	_, err := b.AskEdge(ctx, edge, &Frame{Kind: FramePing})
	return err == nil
}

func (b *Bus) bookJournal(ctx context.Context, name string, through uint64, book func(context.Context, ...UsageEvent) error) error {
	latest := map[string]UsageEvent{}
	for events, err := range store.Decoded(b.journal.Forward(ctx, journalPrefix+name, 0), func(msg store.Message) ([]UsageEvent, error) { return DecodeUsage(msg.Data) }) {
		if err != nil {
			return err
		}
		for _, event := range events {
			latest[event.JobID] = event
		}
	}
	owed := slices.DeleteFunc(slices.Collect(maps.Values(latest)), func(event UsageEvent) bool { return event.Void })
	for some := range slices.Chunk(owed, EventsPerMessage) {
		if err := book(ctx, some...); err != nil {
			return err
		}
	}
	return b.TrimJournal(ctx, name, through+1)
}
