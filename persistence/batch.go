package persistence

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// linger lets events gather, since most of a transaction's cost does not grow with its rows.
	linger = 100 * time.Millisecond
	// fullBatch is the number of events at which a batch is stored without waiting for more.
	fullBatch = 4000
	// maxPull bounds one pull, whose messages may each hold hundreds of events.
	maxPull = 256
	// idleWait is the life of a pull that finds nothing, and so of one that a NATS restart lost.
	idleWait = 5 * time.Second
)

// batch is the rows of one transaction, and the messages to acknowledge after it.
type batch struct {
	messages []jetstream.Msg
	rows     []jobRow
}

// gather waits for one message, then adds those that follow it. What it has gathered counts even
// if it fails.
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
			return nil
		}
		return first.Error()
	}
	// An event from a backlog has lingered already.
	async.Sleep(ctx, min(linger-time.Since(r.take(msg, b)), linger))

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

// take adds a message's events to the batch, and returns when it was booked.
func (r *Recorder) take(msg jetstream.Msg, b *batch) time.Time {
	booked := time.Now()
	if meta, err := msg.Metadata(); err == nil {
		booked = meta.Timestamp
	}
	events, unreadable, err := decodeLines(msg.Data())
	if err != nil {
		// With no ack it stays in the stream, for a recorder that can read it.
		r.badEvents.say("usage from a newer version of Sluice waits in NATS: upgrade the recorder", "error", err)
		return booked
	}
	if unreadable > 0 {
		r.unusable.Add(float64(unreadable))
		r.badEvents.say("unreadable usage events were skipped", "count", unreadable)
	}
	r.inHandSince.CompareAndSwap(0, booked.UnixNano())
	b.messages = append(b.messages, msg)
	for _, event := range events {
		b.rows = append(b.rows, newJobRow(event, booked))
	}
	return booked
}

// decodeLines reads each line alone, so that a bad one does not take its neighbours with it.
// Its only error is subjects.ErrNewerFormat.
func decodeLines(data []byte) (events []subjects.UsageEvent, unreadable int, err error) {
	for line := range bytes.Lines(data) {
		decoded, err := subjects.DecodeUsage(line)
		switch {
		case errors.Is(err, subjects.ErrNewerFormat):
			return nil, 0, err
		case err != nil || decoded[0].JobID == "":
			unreadable++
		default:
			events = append(events, decoded[0])
		}
	}
	return events, unreadable, nil
}

// ack does not wait for confirmation: a lost ack only brings back rows that the ledger ignores.
func (b *batch) ack() {
	for _, msg := range b.messages {
		_ = msg.Ack()
	}
}

// handBack spares the next recorder from waiting out the lease.
func (b *batch) handBack() {
	for _, msg := range b.messages {
		_ = msg.Nak()
	}
}
