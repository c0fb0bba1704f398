package kept

import (
	"context"
	"errors"
	"iter"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// Storage has an index only by tenant and by final status, so a search reads the newest jobs and passes over those that
// do not match. The limits below count the jobs passed over, by weight.
const (
	// askQueueAfter is when a search for unfinished jobs turns to the queue, which has a message for each of them.
	askQueueAfter = 300
	// maxPassed ends a page of a list.
	maxPassed = 2000
	// weightBytes is the size of prompt that costs as much to read as one more job.
	weightBytes = 8 << 10
	// clockMargin allows for an edge's clock being ahead of the NATS server's.
	clockMargin = time.Minute
)

// errPassedMany comes with the last job that a search has passed over.
var errPassedMany = errors.New("the search has passed over many jobs")

// search yields the jobs that match and come after a place, newest first. Jobs of a status that is final are found
// through their outcomes, so they come in the order of their ends. It yields errPassedMany after each maxPassed, and
// can go on from there.
func (h *Handlers) search(ctx context.Context, f filter, place uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		scan, canAskQueue := h.newestRecords(ctx, f, place), f.status != ""
		if f.status.Ended() {
			scan, canAskQueue = h.newestOutcomes(ctx, f, place), false
		}
		passed := 0
		for job, err := range scan {
			switch {
			case err != nil:
				yield(entry{}, err)
				return
			case job.storedAt().Add(clockMargin).Before(f.after):
				return // the rest are older still
			case f.matches(job):
				if !yield(job, nil) {
					return
				}
				continue
			}
			passed += job.weight()
			if canAskQueue && passed >= askQueueAfter {
				canAskQueue = false
				rest, err := h.searchQueue(ctx, f, job.record.Order)
				if !errors.Is(err, errTooMany) {
					yieldAll(rest, err, yield)
					return
				}
			}
			if passed >= maxPassed {
				passed = 0
				if !yield(job, errPassedMany) {
					return
				}
			}
		}
	}
}

// yieldAll yields the error if there is one, or else the jobs. It reports whether the reader wants more.
func yieldAll(jobs []entry, err error, yield func(entry, error) bool) bool {
	if err != nil {
		yield(entry{}, err)
		return false
	}
	for _, job := range jobs {
		if !yield(job, nil) {
			return false
		}
	}
	return true
}

func (j entry) weight() int {
	if j.record == nil {
		return 1
	}
	return 1 + len(j.record.Body)/weightBytes
}

func (j entry) storedAt() time.Time {
	if j.record == nil {
		return j.outcome.StoredAt
	}
	return j.record.StoredAt
}

func (h *Handlers) newestOutcomes(ctx context.Context, f filter, place uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for outcomes, err := range h.Bus.NewestOutcomes(ctx, f.tenant, f.status, place) {
			page := make([]entry, len(outcomes))
			for i, outcome := range outcomes {
				page[i].outcome = outcome
			}
			if !yieldAll(page, err, yield) {
				return
			}
		}
	}
}

func (h *Handlers) newestRecords(ctx context.Context, f filter, place uint64) iter.Seq2[entry, error] {
	return func(yield func(entry, error) bool) {
		for records, err := range h.Bus.NewestRecords(ctx, f.tenant, place) {
			var page []entry
			if err == nil {
				page, err = h.entriesOf(ctx, f, records)
			}
			if !yieldAll(page, err, yield) {
				return
			}
		}
	}
}

// entriesOf adds a state and an outcome to each of the records whose label matches.
func (h *Handlers) entriesOf(ctx context.Context, f filter, records []*subjects.Record) ([]entry, error) {
	wanted := slices.DeleteFunc(slices.Clone(records), func(r *subjects.Record) bool { return !f.matchesLabel(&r.Label) })
	states, err := h.Bus.StatesOf(ctx, wanted)
	if err != nil {
		return nil, err
	}
	outcomes, err := h.Bus.OutcomesOf(ctx, wanted)
	entries := make([]entry, len(records))
	for i, record := range records {
		entries[i] = entry{record: record, state: states[record.ID], outcome: outcomes[record.ID]}
	}
	return entries, err
}
