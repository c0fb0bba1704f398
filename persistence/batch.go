package persistence

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// linger is how long a batch waits for more events. Most of a transaction's cost is fixed, so larger is cheaper.
	linger = 100 * time.Millisecond
	// fullBatch is the number of events at which a batch is stored without waiting for more.
	fullBatch = 4000
	// maxPull bounds one pull, whose messages may each hold hundreds of events.
	maxPull = 256
	// idleWait is how long a pull waits on an empty stream. It also bounds the stall after a NATS restart loses one.
	idleWait = 5 * time.Second
)

// batch is the rows of one transaction, and the messages to acknowledge after it.
type batch struct {
	messages []jetstream.Msg
	rows     []jobRow
	// since is when the first message was booked or, with none, when the stream was found empty.
	since time.Time
}

// gather waits for one message, then adds those that follow it. After an error, b still holds messages that the
// caller must store.
func (r *Recorder) gather(ctx context.Context, consumer jetstream.Consumer, b *batch) error {
	waiting, cancel := context.WithTimeout(ctx, idleWait)
	defer cancel()
	first, err := consumer.Fetch(1, jetstream.FetchContext(waiting))
	if err != nil {
		return err
	}
	msg, ok := <-first.Messages()
	if !ok {
		if errors.Is(first.Error(), context.DeadlineExceeded) {
			b.since = time.Now()
			return nil
		}
		return first.Error()
	}
	// The linger runs from when the event was booked, so a backlog is not delayed further.
	b.since = r.take(msg, b)
	async.Sleep(ctx, min(linger-time.Since(b.since), linger))

	for taken := 1; len(b.rows) < fullBatch && taken < fullBatch && ctx.Err() == nil; {
		eventsPerMessage := max(len(b.rows)/taken, 1)
		want := min((fullBatch-len(b.rows))/eventsPerMessage+1, maxPull)
		more, err := consumer.FetchNoWait(want)
		if err != nil {
			return err
		}
		got := 0
		for msg := range more.Messages() {
			r.take(msg, b)
			got++
		}
		taken += got
		if got < want {
			return more.Error()
		}
	}
	return nil
}

// take adds a message's events to the batch, and returns the time at which NATS stored the message.
func (r *Recorder) take(msg jetstream.Msg, b *batch) time.Time {
	booked := time.Now()
	if meta, err := msg.Metadata(); err == nil {
		booked = meta.Timestamp
	}
	rows, unreadable, err := appendRows(b.rows, msg.Data(), booked)
	if err != nil {
		// With no ack it stays in the stream, for a recorder that can read it.
		r.badEvents.warn("usage from a newer version of Sluice waits in NATS: upgrade the recorder", "error", err)
		return booked
	}
	if unreadable > 0 {
		r.unusable.Add(float64(unreadable))
		r.badEvents.warn("unreadable usage events were skipped", "count", unreadable)
	}
	r.pendingSince.CompareAndSwap(0, booked.UnixNano())
	b.messages, b.rows = append(b.messages, msg), rows
	return booked
}

// appendRows decodes line by line, so that one bad line does not lose the others. Its only error is
// subjects.ErrNewerFormat.
func appendRows(rows []jobRow, data []byte, booked time.Time) (_ []jobRow, unreadable int, err error) {
	rows = slices.Grow(rows, min(bytes.Count(data, []byte{'\n'}), subjects.EventsPerMessage))
	var event subjects.UsageEvent
	for line := range bytes.Lines(data) {
		event = subjects.UsageEvent{}
		switch err := subjects.DecodeUsageLine(line, &event); {
		case errors.Is(err, subjects.ErrNewerFormat):
			return nil, 0, err
		case err != nil || event.JobID == "":
			unreadable++
		default:
			rows = append(rows, newJobRow(event, booked))
		}
	}
	return rows, unreadable, nil
}

// ack does not wait for confirmation. A lost ack causes a redelivery, and the ledger ignores duplicates.
func (b *batch) ack() {
	for _, msg := range b.messages {
		_ = msg.Ack()
	}
}

// handBack naks the messages, so that another recorder gets them without waiting for the lease to end.
func (b *batch) handBack() {
	for _, msg := range b.messages {
		_ = msg.Nak()
	}
}
