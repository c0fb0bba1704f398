package webhooks

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strconv"
	"time"

	"github.com/tidwall/sjson"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

// maxAnswer keeps an event under the 100 KB that common web frameworks take by default.
const maxAnswer = 64 << 10

// newEvent derives the id from the type and from the parts that name the cause.
func newEvent(eventType, tenant string, at time.Time, data any, cause ...string) announcement {
	id := subjects.DerivedID("msg", append(cause, eventType)...)
	return announcement{Event: subjects.Event{ID: id, Type: eventType, At: at.UTC().Truncate(time.Millisecond), Data: encode(data)}, tenant: tenant}
}

// instant is part of an event's id, since an Idempotency-Key can give a later job or batch the id of an earlier one.
func instant(t time.Time) string { return strconv.FormatInt(t.UnixNano(), 10) }

func (s *Service) wanted(eventType, tenant string) bool {
	return slices.ContainsFunc(s.node.Config().Webhooks, func(w config.Webhook) bool { return w.Wants(eventType, tenant) })
}

// JobsEnded announces the jobs that are not lines of a batch.
func (s *Service) JobsEnded(ctx context.Context, outcomes []*subjects.Outcome) error {
	var events []announcement
	for _, outcome := range outcomes {
		if outcome.Line != nil || !s.wanted(config.JobEnded, outcome.Tenant) {
			continue
		}
		event := newEvent(config.JobEnded, outcome.Tenant, outcome.EndedAt, jobs.DescribeEnded(outcome), outcome.ID, instant(outcome.EndedAt))
		event.outcome = outcome
		if answer := outcome.Response; answer != nil && answer.Blob == "" && outcome.Usage.ResponseChars <= maxAnswer {
			event.Answer = &subjects.Response{StatusCode: answer.StatusCode, Key: answer.Key}
		}
		events = append(events, event)
	}
	return s.announce(ctx, events...)
}

// BatchEnded announces a batch whose files are written.
func (s *Service) BatchEnded(ctx context.Context, batch *subjects.Batch) error {
	if !s.wanted(config.BatchEnded, batch.Tenant) {
		return nil
	}
	state, err := s.node.Bus.BatchState(ctx, batch.ID)
	if err != nil {
		return err
	}
	data := api.TenantBatch{Batch: jobs.DescribeBatch(batch, state), Tenant: batch.Tenant}
	return s.announce(ctx, newEvent(config.BatchEnded, batch.Tenant, state.EndedAt, data, batch.ID, instant(batch.CreatedAt)))
}

// body is what a receiver gets now. A job's answer is in it unless that is large or has been erased.
func (s *Service) body(ctx context.Context, event *subjects.Event) ([]byte, error) {
	data := event.Data
	if event.Answer != nil {
		answer, err := s.node.Bus.Answer(ctx, event.Answer)
		if errors.Is(err, subjects.ErrNotFound) {
			data, err = sjson.SetBytes(data, "erased", true)
		} else if err == nil && len(answer) <= maxAnswer {
			data, err = sjson.SetRawBytes(data, "response", encode(api.Response{StatusCode: event.Answer.StatusCode, Body: api.AsJSON(answer)}))
		}
		if err != nil {
			return nil, err
		}
	}
	return encode(api.WebhookEvent{Type: event.Type, Timestamp: event.At, Data: data}), nil
}

// encode leaves <, > and & as they are, since escapes would make a page of HTML several times as long.
func encode(value any) []byte {
	var text bytes.Buffer
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // its raw parts have been checked
	return bytes.TrimSpace(text.Bytes())
}
