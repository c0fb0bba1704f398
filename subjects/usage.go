package subjects

import (
	"bytes"
	"context"
	"fmt"
	"iter"
	"sync"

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
// A message is valid only until the next one is asked for.
func usageMessages(events []UsageEvent) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		data := usageBuffers.Get().(*bytes.Buffer)
		defer usageBuffers.Put(data)
		for rest := events; len(rest) > 0; {
			data.Reset()
			rest = rest[fillUsageMessage(data, rest):]
			if !yield(data.Bytes()) {
				return
			}
		}
	}
}

var usageBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func fillUsageMessage(data *bytes.Buffer, events []UsageEvent) (taken int) {
	late := events[0].Late != nil
	for ; taken < min(len(events), EventsPerMessage) && data.Len() < fullUsageMessage && (events[taken].Late != nil) == late; taken++ {
		if late {
			format.EncodeSecondTo(data, &events[taken])
		} else {
			format.EncodeTo(data, &events[taken], nil)
		}
		data.WriteByte('\n')
	}
	return taken
}

// DecodeUsageLine reads one event of a message.
func DecodeUsageLine(line []byte, event *UsageEvent) error {
	return format.DecodeUpToSecond(line, event)
}

// DecodeUsage reads the events of one message.
func DecodeUsage(data []byte) ([]UsageEvent, error) {
	var events []UsageEvent
	for line := range bytes.Lines(data) {
		var event UsageEvent
		if err := DecodeUsageLine(line, &event); err != nil {
			return nil, err
		}
		events = append(events, event)
	}
	return events, nil
}

// Book stores usage events for the recorder. Booking an event twice is harmless. It returns ErrFull if the
// usage stream is full.
func (b *Bus) Book(ctx context.Context, events ...UsageEvent) error {
	for message := range usageMessages(events) {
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
