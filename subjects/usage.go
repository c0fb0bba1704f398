package subjects

import (
	"bytes"
	"context"
	"fmt"
	"slices"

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
