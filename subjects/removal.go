package subjects

import (
	"context"
	"errors"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// Withdraw removes an ended job's queue messages and timers.
func (b *Bus) Withdraw(ctx context.Context, job *Label) error {
	record, err := b.Record(ctx, job.ID, job.Tenant)
	if store.IgnoreNotFound(err) != nil {
		return err
	}
	state, err := b.State(ctx, job.ID)
	if err != nil {
		return err
	}
	if record != nil && record.Seq != state.Seq {
		err = b.DequeueJob(ctx, job.ID, record.Seq)
	}
	return errors.Join(err, b.DequeueJob(ctx, job.ID, state.Seq), b.ClearTimers(ctx, job))
}

// Erase removes an ended job's prompt, inputs, answer and streamed frames. Its outcome stays.
func (b *Bus) Erase(ctx context.Context, outcome *Outcome) error {
	record, err := b.Record(ctx, outcome.ID, outcome.Tenant)
	if store.IgnoreNotFound(err) != nil {
		return err
	}
	if err := errors.Join(b.Withdraw(ctx, &outcome.Label), b.removeTexts(ctx, outcome)); err != nil {
		return err
	}
	state, err := b.State(ctx, outcome.ID)
	if err != nil || record == nil || record.Erased {
		return err
	}
	if err := errors.Join(b.DeleteBlob(ctx, record.Blob), b.DeleteBlob(ctx, state.Blob)); err != nil {
		return err
	}
	record.Erased, record.Payload = true, Payload{}
	// A conflict means that the record has been erased or removed meanwhile.
	_, err = b.jobs.Swap(ctx, recordKey(record.ID, record.Tenant), format.Encode(record, nil), record.Order)
	if err != nil && !errors.Is(err, ErrConflict) {
		return err
	}
	// If an input is stored after this, the keeper sees Erased and erases the job again.
	return errors.Join(b.removeKeys(ctx, inputKey(record.ID, "")), b.removeLatePacks(ctx, outcome))
}

// removeLatePacks must be called after the job's record has been changed or removed. Before that, a keeper can still add a pack.
func (b *Bus) removeLatePacks(ctx context.Context, outcome *Outcome) error {
	if !outcome.Stream {
		return nil
	}
	return b.removeKeys(ctx, answerKey(outcome.ID, ""))
}

func (b *Bus) removeTexts(ctx context.Context, outcome *Outcome) error {
	err := errors.Join(b.removeKeys(ctx, inputKey(outcome.ID, "")), b.removeKeys(ctx, answerKey(outcome.ID, "")))
	if outcome.Response != nil {
		err = errors.Join(err, b.DeleteBlob(ctx, outcome.Response.Blob))
	}
	if outcome.Stream {
		err = errors.Join(err, b.chunks.Purge(ctx, chunksSubject(outcome.ID, ""), 0))
	}
	return err
}

// removeKeys removes the keys of the jobs bucket that match a filter, with the blobs that they name.
func (b *Bus) removeKeys(ctx context.Context, filter string) error {
	for {
		msg, err := b.jobs.Last(ctx, filter)
		if err != nil {
			return store.IgnoreNotFound(err)
		}
		if err := b.removeKey(ctx, msg); err != nil {
			return err
		}
	}
}

func (b *Bus) removeKey(ctx context.Context, msg store.Message) error {
	var payload Payload
	if !strings.HasPrefix(msg.Subject, jobsPrefix+"answer.") { // an answer is the provider's bare bytes or a pack, and names no blob
		if _, err := format.Decode(msg.Data, &payload); errors.Is(err, ErrNewerFormat) {
			return err
		}
	}
	if err := b.DeleteBlob(ctx, payload.Blob); err != nil {
		return err
	}
	return b.jobs.Remove(ctx, msg.Seq)
}

// ForgetEnded removes all that is left of the jobs that ended before a time and that the keeper has
// booked. It removes at most one page of them, and returns how many.
func (b *Bus) ForgetEnded(ctx context.Context, before time.Time) (int, error) {
	oldest, err := b.outcomes.Next(ctx, donePrefix+">", 0)
	if err != nil || !oldest.Time.Before(before) {
		return 0, store.IgnoreNotFound(err)
	}
	booked, err := b.keeperOutcomes().Handled(ctx)
	if err != nil {
		return 0, err
	}
	page, err := b.outcomes.Page(ctx, donePrefix+">", 0, store.PageMessages)
	if err != nil {
		return 0, err
	}
	group, forgetting := errgroup.WithContext(ctx)
	group.SetLimit(8)
	count := 0
	for _, msg := range page {
		if msg.Seq > booked || !msg.Time.Before(before) {
			break
		}
		count++
		group.Go(func() error { return b.forget(forgetting, msg) })
	}
	if err := group.Wait(); err != nil || count == 0 {
		return 0, err
	}
	// The outcomes go last: they are the list of what there is to remove.
	return count, b.outcomes.Purge(ctx, "", page[count-1].Seq+1)
}

func (b *Bus) forget(ctx context.Context, msg store.Message) error {
	outcome, err := readOutcome(msg)
	if errors.Is(err, ErrMalformed) {
		return nil
	} else if err != nil {
		return err
	}
	// Remove the queue message too, in case its ack was lost. Without the outcome, it would run again.
	if err := errors.Join(b.Withdraw(ctx, &outcome.Label), b.removeTexts(ctx, outcome)); err != nil {
		return err
	}
	if outcome.Idempotency != "" {
		if err := b.removeClaim(ctx, outcome.Idempotency, outcome.ID); err != nil {
			return err
		}
	}
	return errors.Join(
		b.removeKeys(ctx, stateKey(outcome.ID)), b.removeKeys(ctx, recordKey(outcome.ID, outcome.Tenant)), b.removeLatePacks(ctx, outcome))
}

// removeClaim removes a job's claim, but not one that a later job has made under the same key.
func (b *Bus) removeClaim(ctx context.Context, name, id string) error {
	claim, revision, err := store.Load[Claim](ctx, b.jobs, claimKey(name))
	if err != nil || claim.Job != id {
		return store.IgnoreNotFound(err)
	}
	return b.jobs.Remove(ctx, revision)
}

// SweepLeftovers removes the claims, states, inputs and answers stored before a time whose job does not
// exist. A process that dies between two writes leaves them behind.
func (b *Bus) SweepLeftovers(ctx context.Context, before time.Time) error {
	for _, kind := range []string{"claim.", "state.", "input.", "answer."} {
		for msg, err := range b.jobs.Forward(ctx, jobsPrefix+kind+">", 0) {
			if err != nil {
				return err
			}
			if !msg.Time.Before(before) {
				break
			}
			id, _, _ := strings.Cut(strings.TrimPrefix(msg.Subject, jobsPrefix+kind), ".")
			if kind == "claim." {
				var claim Claim
				if _, err := format.Decode(msg.Data, &claim); err != nil {
					continue
				}
				id = claim.Job
			}
			exists, err := b.jobExists(ctx, id)
			if err == nil && !exists {
				err = b.removeKey(ctx, msg)
			}
			if err != nil {
				return err
			}
		}
	}
	return nil
}

// jobExists reports whether a kept job has a record or an outcome.
func (b *Bus) jobExists(ctx context.Context, id string) (bool, error) {
	_, err := b.jobs.Last(ctx, recordKey(id, ""))
	if errors.Is(err, ErrNotFound) {
		_, err = b.outcomes.Last(ctx, doneSubject("", id, ""))
	}
	return err == nil, store.IgnoreNotFound(err)
}
