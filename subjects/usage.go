package subjects

import (
	"bytes"
	"context"
	"fmt"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// EventsPerMessage is the most events that share one stored write.
const EventsPerMessage = 200

// fullUsageMessage is the size past which a message takes no further event. It leaves room for one of the longest kind
// under NATS's size limit.
const fullUsageMessage = 512 << 10

// usageMessages writes one event a line. Late charges are of version 2, since a recorder of the first release would take
// one for its job's row. They get messages of their own, so that such a recorder still reads the other events.
func usageMessages(events []UsageEvent) [][]byte {
	const usualEvent = 512
	var messages [][]byte
	for len(events) > 0 {
		data, late := bytes.NewBuffer(make([]byte, 0, usualEvent*min(len(events), EventsPerMessage))), events[0].Late != nil
		taken := 0
		for ; taken < min(len(events), EventsPerMessage) && data.Len() < fullUsageMessage && (events[taken].Late != nil) == late; taken++ {
			if late {
				format.EncodeSecondTo(data, &events[taken])
			} else {
				format.EncodeTo(data, &events[taken], nil)
			}
			data.WriteByte('\n')
		}
		messages, events = append(messages, data.Bytes()), events[taken:]
	}
	return messages
}

// DecodeUsage reads the events of one message.
func DecodeUsage(data []byte) ([]UsageEvent, error) {
	var events []UsageEvent
	for line := range bytes.Lines(data) {
		var event UsageEvent
		if err := format.DecodeUpToSecond(line, &event); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// Book stores usage events for the recorder. Booking an event twice is harmless. It returns ErrFull if the
// usage stream is full.
func (b *Bus) Book(ctx context.Context, events ...UsageEvent) error {
	for _, message := range usageMessages(events) {
		if _, err := b.usage.Publish(ctx, usageSubject, message, nil); err != nil {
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
