package subjects

import (
	"context"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var stateSweepKey = jobsPrefix + "swept"

const (
	stateRemovalsAtOnce = 16
	// The sweep stores its place once in sweptWorthStoring outcomes. A new keeper repeats those since then.
	sweptWorthStoring = 1000
	// While more than burstRate jobs end in a second, the sweep stays burstLag behind, and leaves the CPU to them.
	burstRate = 200
	burstLag  = 2 * time.Minute
)

// StateSweep removes the states that ended jobs no longer need, since each key takes memory on every NATS server.
// It follows the outcomes, and is safe to run twice. A state that it misses goes with its job.
type StateSweep struct {
	bus *Bus
	// at is nil until the stored place has been read.
	at     *sweptOutcome
	stored uint64
	// seen is where the outcomes ended at the last Advance.
	seen Resumption
}

// sweptOutcome is the last outcome that the sweep has dealt with.
type sweptOutcome struct {
	Seq      uint64    `json:"seq"`
	StoredAt time.Time `json:"stored_at"`
}

// NewStateSweep returns a sweep that goes on from where the last one was. One goroutine at a time may use it.
func (b *Bus) NewStateSweep() *StateSweep { return &StateSweep{bus: b} }

// Advance deals with the jobs that ended before a time, unless a burst is under way.
func (s *StateSweep) Advance(ctx context.Context, before time.Time) error {
	if s.at == nil {
		at, _, err := store.Load[sweptOutcome](ctx, s.bus.jobs, stateSweepKey)
		if store.IgnoreNotFound(err) != nil {
			return err
		}
		s.at, s.stored = &at, at.Seq
	}
	place, err := s.bus.ResumeOutcomes(ctx, s.at.Seq, s.at.StoredAt)
	if err != nil {
		return err
	}
	if float64(place.Last)-float64(s.seen.Last) > burstRate*place.Now.Sub(s.seen.Now).Seconds() {
		before = before.Add(-burstLag)
	}
	s.seen, s.at.Seq, s.stored = place, place.After, min(s.stored, place.After)
	for s.at.Seq < place.Last {
		ids, last, err := s.bus.endedAfter(ctx, s.at.Seq, before)
		if len(ids) == 0 || s.bus.besideReleasedEdge(ctx) {
			return err
		}
		if err := s.bus.removeStates(ctx, ids); err != nil {
			return err
		}
		if err := s.moveTo(ctx, last); err != nil {
			return err
		}
	}
	return nil
}

func (s *StateSweep) moveTo(ctx context.Context, last sweptOutcome) error {
	s.at = &last
	if last.Seq < s.stored+sweptWorthStoring {
		return nil
	}
	s.stored = last.Seq
	_, err := s.bus.jobs.Publish(ctx, stateSweepKey, format.Encode(&last, nil), nil)
	return err
}

// endedAfter returns the jobs of the next page of outcomes, as far as those were stored before a time.
func (b *Bus) endedAfter(ctx context.Context, after uint64, before time.Time) (ids []string, last sweptOutcome, err error) {
	page, err := b.outcomes.Page(ctx, ">", after, store.PageMessages)
	for _, msg := range page {
		if !msg.Time.Before(before) {
			break
		}
		_, rest, _ := strings.Cut(strings.TrimPrefix(msg.Subject, donePrefix), ".")
		id, _, _ := strings.Cut(rest, ".")
		ids, last = append(ids, id), sweptOutcome{msg.Seq, msg.Time}
	}
	return ids, last, err
}

func (b *Bus) removeStates(ctx context.Context, ids []string) error {
	queue, err := b.queue.Info(ctx, "")
	if err != nil {
		return err
	}
	states, err := b.statesOf(ctx, ids)
	if err != nil {
		return err
	}
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(stateRemovalsAtOnce)
	for id, state := range states {
		if state.outlivesEnd() {
			continue
		}
		group.Go(func() error {
			// The job's ack may have been lost, and only the state says which message is left then.
			if state.Seq >= queue.FirstSeq {
				if err := b.DequeueJob(ctx, id, state.Seq); err != nil {
					return err
				}
			}
			return b.jobs.Remove(ctx, state.Revision)
		})
	}
	return group.Wait()
}

// outlivesEnd reports whether an ended job still needs its state.
func (s State) outlivesEnd() bool {
	return !s.ReadyAt.IsZero() || // it says when the job's inputs were complete
		s.Blob != "" || // erasing the job finds that blob by it, since the record may name another
		s.Leg > 0 || s.Seq == 0 || // a repair, or a move that is under way, finds the job's later message by it
		s.Intent != "" // it keeps a backup that lacks the outcome from paying for the line again
}
