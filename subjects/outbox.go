package subjects

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	webhooksStream = "SLUICE_WEBHOOKS"
	eventPrefix    = "sluice.webhook.event." // <webhook>
	markPrefix     = "sluice.webhook.mark."  // <kind>, and .<name> if there are several
	eventNotify    = "sluice.bell.webhook."

	// outboxLife outlasts a monthly budget, whose marks must stay until its month has ended.
	outboxLife = 32 * 24 * time.Hour
)

// ErrNotPermitted means that NATS refuses this process a subject. Only a restart tries it again.
var ErrNotPermitted = errors.New("a NATS permission is missing")

// Event is what one webhook is to be sent.
type Event struct {
	// ID is the same whenever the same thing is announced.
	ID   string    `json:"id"`
	Type string    `json:"type"`
	At   time.Time `json:"at"`
	// Answer names a job's stored answer. That is read at each try, so that no copy outlives its erasure.
	Answer *Response `json:"answer,omitempty"`
	// Data is JSON.
	Data []byte `json:"-"`

	Seq uint64 `json:"-"`
	// StoredAt is by the NATS server's clock.
	StoredAt time.Time `json:"-"`
}

func readEvent(msg store.Message) (*Event, error) {
	event := &Event{Seq: msg.Seq, StoredAt: msg.Time}
	var err error
	event.Data, err = format.Decode(msg.Data, event)
	return event, err
}

func eventSubject(webhook string) string { return eventPrefix + escape(webhook) }

// Outbox holds the events that webhooks have not accepted yet, and the marks that say what has been announced.
type Outbox struct {
	bus    *Bus
	stream *store.Store
}

func outboxConfig() jetstream.StreamConfig {
	return jetstream.StreamConfig{
		Name: webhooksStream, Description: "Events, until their webhooks have accepted them",
		Subjects: []string{eventPrefix + ">", markPrefix + ">"}, AllowDirect: true, AllowRollup: true,
		// The sender enforces max_backlog and the day of retries, since it counts what it gives up. These hold without it.
		MaxMsgsPerSubject: 2 * config.MaxWebhookBacklog, MaxAge: outboxLife,
		RePublish: &jetstream.RePublish{Source: eventPrefix + ">", Destination: eventNotify + ">", HeadersOnly: true},
	}
}

// OpenOutbox makes the stream if it is missing. So a Sluice that has no webhooks has no such stream.
func (b *Bus) OpenOutbox(ctx context.Context) (*Outbox, error) {
	if err := b.mayUseOutbox(outboxInfoSubject, eventSubject("probe")); err != nil {
		return nil, err
	}
	want := outboxConfig()
	want.Replicas = b.cfg.NATS.Replicas
	found, err := store.Find(ctx, b.conn, webhooksStream)
	if err == nil {
		want, err = store.Ensure(ctx, b.conn, found, want)
	}
	if refusal, answered := errors.AsType[*jetstream.APIError](err); answered {
		err = (&conn.APIError{Error: refusal}).Err()
	} else if err != nil && !errors.Is(err, ErrNewerFormat) {
		err = fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	if err != nil {
		return nil, fmt.Errorf("stream %s: %w", webhooksStream, err)
	}
	return &Outbox{bus: b, stream: &store.Store{Conn: b.conn, Name: webhooksStream, Direct: want.Replicas == 1}}, nil
}

const outboxInfoSubject = jetstream.DefaultAPIPrefix + "STREAM.INFO." + webhooksStream

func (b *Bus) mayUseOutbox(needed ...string) error {
	for _, subject := range needed {
		if b.outboxDenied.Load() != nil {
			break
		}
		permitted, err := b.conn.MayPublish(subject)
		if err != nil {
			return err
		} else if !permitted {
			b.outboxDenied.Store(&subject)
		}
	}
	if subject := b.MissingWebhookPermission(); subject != "" {
		return fmt.Errorf("%w: %s", ErrNotPermitted, subject)
	}
	return nil
}

// MissingWebhookPermission is a subject that webhooks need, and that NATS has refused this process. It is empty if there is none.
func (b *Bus) MissingWebhookPermission() string {
	if subject := b.outboxDenied.Load(); subject != nil {
		return *subject
	}
	return ""
}

// Add stores an event for a webhook. A repeat within half a minute is dropped.
func (o *Outbox) Add(ctx context.Context, webhook string, event *Event) error {
	header := nats.Header{jetstream.MsgIDHeader: {webhook + "/" + event.ID}}
	_, err := o.stream.Publish(ctx, eventSubject(webhook), format.Encode(event, event.Data), header)
	return err
}

// OnEvent calls fn as each of a webhook's events is stored, until stop is called. A notification can be lost.
func (o *Outbox) OnEvent(webhook string, fn func()) (stop func(), err error) {
	return o.bus.listen(eventNotify+escape(webhook), "", func(*nats.Msg) { fn() })
}

// Events reads a page of a webhook's events after a sequence. It may miss the newest.
func (o *Outbox) Events(ctx context.Context, webhook string, after uint64) ([]*Event, error) {
	ctx, cancel := context.WithTimeout(ctx, conn.TryTimeout)
	defer cancel()
	page, err := o.stream.Page(ctx, eventSubject(webhook), after, store.PageMessages)
	return store.DecodeAll(page, readEvent), err
}

// Event reads an event again. It takes the time too, since a power cut lets a sequence be used twice.
func (o *Outbox) Event(ctx context.Context, seq uint64, storedAt time.Time) (*Event, error) {
	msg, err := o.stream.At(ctx, seq)
	if err != nil {
		return nil, err
	} else if !msg.Time.Equal(storedAt) {
		return nil, ErrNotFound
	}
	return readEvent(msg)
}

// Remove deletes an event that its webhook has accepted.
func (o *Outbox) Remove(ctx context.Context, event *Event) error {
	return o.stream.RemoveIf(ctx, event.Seq, store.StoredAt(event.StoredAt))
}

// DropThrough deletes a webhook's events up to a sequence, and returns how many.
func (o *Outbox) DropThrough(ctx context.Context, webhook string, seq uint64) (int, error) {
	return o.purge(ctx, jetstream.StreamPurgeRequest{Subject: eventSubject(webhook), Sequence: seq + 1})
}

// KeepNewest deletes all but that many of a webhook's events, and returns how many it deleted.
func (o *Outbox) KeepNewest(ctx context.Context, webhook string, keep int) (int, error) {
	return o.purge(ctx, jetstream.StreamPurgeRequest{Subject: eventSubject(webhook), Keep: uint64(keep)})
}

func (o *Outbox) purge(ctx context.Context, request jetstream.StreamPurgeRequest) (int, error) {
	var reply struct {
		conn.APIError
		Purged int `json:"purged"`
	}
	err := o.bus.conn.CallAPI(ctx, "STREAM.PURGE."+webhooksStream, request, &reply)
	return reply.Purged, err
}

// Oldest reads the first of a webhook's events.
func (o *Outbox) Oldest(ctx context.Context, webhook string) (*Event, error) {
	msg, err := o.stream.Next(ctx, eventSubject(webhook), 0)
	if err != nil {
		return nil, err
	}
	return readEvent(msg)
}

// Newest reads the last of a webhook's events.
func (o *Outbox) Newest(ctx context.Context, webhook string) (*Event, error) {
	msg, err := o.stream.Last(ctx, eventSubject(webhook))
	if err != nil {
		return nil, err
	}
	return readEvent(msg)
}

// Backlogs is what the outbox holds at one moment.
type Backlogs struct {
	// Events has a count for each webhook that has any. Bytes is the size of all.
	Events map[string]int
	Bytes  int64
	// Now is by the NATS server's clock.
	Now time.Time
}

// Backlogs counts the events.
func (o *Outbox) Backlogs(ctx context.Context) (Backlogs, error) {
	state, err := o.stream.Info(ctx, eventPrefix+"*")
	backlogs := Backlogs{Events: map[string]int{}, Bytes: int64(state.Bytes), Now: state.Now}
	for subject, count := range state.Subjects {
		backlogs.Events[unescape(strings.TrimPrefix(subject, eventPrefix))] = int(count)
	}
	return backlogs, err
}
