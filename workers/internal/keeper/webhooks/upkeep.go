package webhooks

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// upkeep makes up for lost notifications, gives up events that are too old, and tells status how the receiver does.
func (s *sender) upkeep(ctx context.Context) error {
	oldest, err := s.stream.Oldest(ctx, s.name)
	if errors.Is(err, subjects.ErrNotFound) {
		s.retries.timed, s.retries.parked, s.trouble = nil, nil, ""
		return s.report(ctx)
	} else if err != nil {
		return err
	}
	s.mayBeMore = true
	if s.busy+len(s.fresh)+s.retries.len() == 0 {
		s.cursor = oldest.Seq - 1 // whatever is stored has yet to be sent
	}
	if oldest.Seq != s.oldest { // those before it may have been given up
		s.oldest = oldest.Seq
		s.retries.forgetBefore(oldest.Seq)
		s.fresh = slices.DeleteFunc(s.fresh, func(event *subjects.Event) bool { return event.Seq < oldest.Seq })
	}
	return errors.Join(s.expire(ctx, oldest), s.report(ctx))
}

// expire gives up only events that this sender has tried, so each gets a chance even if Sluice was off for a day.
func (s *sender) expire(ctx context.Context, oldest *subjects.Event) error {
	limit := s.node.Clock.Now().Add(-retryLife)
	if !oldest.StoredAt.Before(limit) {
		return nil
	}
	last := s.retries.lastStoredBefore(limit)
	if last == 0 {
		return nil
	}
	count, err := s.stream.DropThrough(ctx, s.name, last)
	s.dropped(s.name, count, "it has not accepted them for a day")
	return err
}

func (s *sender) report(ctx context.Context) error {
	trouble := s.trouble
	// A new sender knows nothing until its first try has ended.
	if s.reported != nil && *s.reported == trouble || trouble == "" && s.retries.accepted == 0 && s.busy > 0 {
		return nil
	}
	err := s.stream.UpdateReport(ctx, s.name, func(report *subjects.WebhookReport) {
		report.Error = trouble
		if trouble == "" {
			report.FailingSince = time.Time{}
		} else if report.FailingSince.IsZero() {
			report.FailingSince = s.node.Clock.Now().UTC()
		}
	})
	if err == nil {
		s.reported = &trouble
	}
	return err
}
