package subjects

import (
	"bytes"
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// EventsPerMessage keeps a message under NATS's size limit even if all its events are of the longest kind.
const EventsPerMessage = 200

// encodeUsage writes one event a line, so that many share the cost of one stored write.
func encodeUsage(events []UsageEvent) []byte {
	const usualEvent = 384
	data := bytes.NewBuffer(make([]byte, 0, usualEvent*len(events)))
	for i := range events {
		format.EncodeTo(data, &events[i], nil)
		data.WriteByte('\n')
	}
	return data.Bytes()
}

// DecodeUsage reads the events of one message.
func DecodeUsage(data []byte) ([]UsageEvent, error) {
	var events []UsageEvent
	for line := range bytes.Lines(data) {
		var event UsageEvent
		if _, err := format.Decode(line, &event); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// Book stores usage events for the recorder. Booking an event twice is harmless. It returns ErrFull if the
// usage stream is full.
func (b *Bus) Book(ctx context.Context, events ...UsageEvent) error {
	for some := range slices.Chunk(events, EventsPerMessage) {
		if _, err := b.usage.Publish(ctx, usageSubject, encodeUsage(some), nil); err != nil {
			return fmt.Errorf("book usage: %w", err)
		}
	}
	return nil
}

// UsageConsumer is the recorders' durable consumer.
func (b *Bus) UsageConsumer(ctx context.Context) (jetstream.Consumer, error) {
	return b.durable(b.usage, "recorder", "").Open(ctx)
}

// UsageBacklog counts the messages that wait for the recorder.
func (b *Bus) UsageBacklog(ctx context.Context) (uint64, error) {
	state, err := b.usage.Info(ctx, "")
	return state.Messages, err
}
