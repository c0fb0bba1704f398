package subjects

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"
)

// EventsPerMessage keeps a message of the longest events under NATS's limit.
const EventsPerMessage = 200

// encodeUsage writes one event a line, so that many share the cost of one stored write.
func encodeUsage(events []UsageEvent) []byte {
	const usualEvent = 384
	data := bytes.NewBuffer(make([]byte, 0, usualEvent*len(events)))
	for i := range events {
		encodeTo(data, &events[i], nil)
		data.WriteByte('\n')
	}
	return data.Bytes()
}

// DecodeUsage reads the events of one message.
func DecodeUsage(data []byte) ([]UsageEvent, error) {
	var events []UsageEvent
	for line := range bytes.Lines(data) {
		var event UsageEvent
		if _, err := decode(line, &event); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// Book stores usage events for the recorder. Booking an event twice is harmless.
// It is ErrFull if the usage stream is.
func (b *Bus) Book(ctx context.Context, events ...UsageEvent) error {
	for some := range slices.Chunk(events, EventsPerMessage) {
		if _, err := b.usage.publish(ctx, usageSubject, encodeUsage(some), nil); err != nil {
			return fmt.Errorf("book usage: %w", err)
		}
	}
	return nil
}

// UsageConsumer is the recorders' durable consumer.
func (b *Bus) UsageConsumer(ctx context.Context) (jetstream.Consumer, error) {
	return durable{store: b.usage, name: "recorder"}.open(ctx)
}

// UsageBacklog counts the messages that wait for the recorder.
func (b *Bus) UsageBacklog(ctx context.Context) (uint64, error) {
	state, err := b.usage.info(ctx, "")
	return state.Messages, err
}

// Journal notes what to book for an edge's open calls if the edge dies. A call that skipped the
// queue has no other trace. It returns the sequence of the first message written.
func (b *Bus) Journal(ctx context.Context, edge string, events []UsageEvent) (first uint64, err error) {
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
		if _, err := b.AskEdge(ctx, edge, &Frame{Kind: Probe}); err == nil {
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
