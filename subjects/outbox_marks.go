package subjects

import (
	"context"
	"errors"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// A mark is a key in the outbox's stream: each write replaces the one before.

const (
	reportMarks = markPrefix + "report." // <webhook>
	outageMarks = markPrefix + "outage." // <endpoint>
	onceMarks   = markPrefix + "once."   // <event>
	outcomeMark = markPrefix + "outcomes"
)

func (o *Outbox) putMark(ctx context.Context, subject string, value any, header nats.Header) error {
	header.Set(jetstream.MsgRollup, jetstream.MsgRollupSubject)
	_, err := o.stream.Publish(ctx, subject, format.Encode(value, nil), header)
	return err
}

// WebhookReport is what workers tell status of a webhook. Its fields are those of api.WebhookStatus.
type WebhookReport struct {
	GivenUp      int64     `json:"given_up,omitempty"`
	FailingSince time.Time `json:"failing_since,omitzero"`
	Error        string    `json:"error,omitempty"`
}

// UpdateReport changes a webhook's report by compare-and-set. change may run more than once.
func (o *Outbox) UpdateReport(ctx context.Context, webhook string, change func(*WebhookReport)) error {
	subject := reportMarks + escape(webhook)
	for {
		stored, revision, err := store.Load[WebhookReport](ctx, o.stream, subject)
		report := stored
		change(&report)
		if store.IgnoreNotFound(err) != nil || report == stored {
			return store.IgnoreNotFound(err)
		}
		if err := o.putMark(ctx, subject, &report, store.Expecting(revision)); !errors.Is(err, ErrConflict) {
			return err
		}
	}
}

func outageEndpoint(outage api.ProviderOutage) Endpoint {
	return Endpoint{Provider: outage.Provider, Model: outage.Model, Tier: outage.Tier}
}

// OpenOutages returns the outages whose start has been announced, and whose end has not.
func (o *Outbox) OpenOutages(ctx context.Context) (map[Endpoint]api.ProviderOutage, error) {
	open := map[Endpoint]api.ProviderOutage{}
	err := o.stream.Each(ctx, outageMarks+"*", func(msg store.Message) error {
		var outage api.ProviderOutage
		if _, err := format.Decode(msg.Data, &outage); err == nil {
			open[outageEndpoint(outage)] = outage
		}
		return nil
	})
	return open, err
}

// MarkOutage adds an outage to OpenOutages.
func (o *Outbox) MarkOutage(ctx context.Context, outage api.ProviderOutage) error {
	return o.putMark(ctx, outageMarks+outageEndpoint(outage).key(), &outage, nats.Header{})
}

// ClearOutage takes an endpoint's outage out of OpenOutages.
func (o *Outbox) ClearOutage(ctx context.Context, endpoint Endpoint) error {
	return o.stream.Purge(ctx, outageMarks+endpoint.key(), 0)
}

// MarkAnnounced records that an event must not be announced again. The mark lasts more than a month.
func (o *Outbox) MarkAnnounced(ctx context.Context, id string) error {
	return o.putMark(ctx, onceMarks+id, &struct{}{}, nats.Header{})
}

// WasAnnounced reports whether an event has the mark of MarkAnnounced.
func (o *Outbox) WasAnnounced(ctx context.Context, id string) (bool, error) {
	_, err := o.stream.Last(ctx, onceMarks+id)
	return err == nil, store.IgnoreNotFound(err)
}

// OutcomeMark is an outcome up to which all have been announced. After a restore, keepers read every outcome again, and
// it stops them from sending a day's events twice.
type OutcomeMark struct {
	Seq      uint64    `json:"seq"`
	StoredAt time.Time `json:"stored_at"`
}

// Covers reports whether an outcome has been announced. Its sequence is not enough, since a power cut lets that be used twice.
func (m OutcomeMark) Covers(outcome *Outcome) bool {
	return outcome.Seq <= m.Seq && !outcome.StoredAt.After(m.StoredAt)
}

// OutcomeMark reads the mark, which is the zero one at first.
func (o *Outbox) OutcomeMark(ctx context.Context) (OutcomeMark, error) {
	mark, _, err := store.Load[OutcomeMark](ctx, o.stream, outcomeMark)
	return mark, store.IgnoreNotFound(err)
}

// AdvanceOutcomeMark moves the mark to the last outcome up to which keepers have handled all.
func (o *Outbox) AdvanceOutcomeMark(ctx context.Context) error {
	handled, err := o.bus.keeperOutcomes().Handled(ctx)
	if err != nil || handled == 0 {
		return err
	}
	mark, err := o.OutcomeMark(ctx)
	if err != nil || mark.Seq == handled {
		return err
	}
	last, err := o.bus.outcomes.At(ctx, handled)
	if err != nil || last.Time.Before(mark.StoredAt) {
		return store.IgnoreNotFound(err)
	}
	return o.putMark(ctx, outcomeMark, &OutcomeMark{Seq: handled, StoredAt: last.Time}, nats.Header{})
}
