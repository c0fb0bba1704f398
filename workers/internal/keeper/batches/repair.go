package batches

import (
	"context"
	"errors"

	"github.com/sluice-llm/sluice/subjects"
)

// Recheck has each open batch repaired at its next step, since a power cut may have lost writes.
func (r *Runner) Recheck() { r.cuts.Add(1) }

// repairOnce repairs a batch, unless that has been done since the last Recheck.
func (r *Runner) repairOnce(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) error {
	cuts := r.cuts.Load()
	if last, ok := r.repaired.Load(batch.ID); ok && last == cuts {
		return nil
	}
	err := r.repair(ctx, batch, state)
	if err == nil {
		r.repaired.Store(batch.ID, cuts)
	} else if errors.Is(err, errNoRoom) {
		return nil
	}
	return err
}

// repair looks at the lines that have no result. It collects those that have ended, and starts those whose job is lost
// altogether. A job that has its record is the keeper's to repair, like any other.
func (r *Runner) repair(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) error {
	results, err := r.Bus.LineResults(ctx, batch.ID)
	if err != nil {
		return err
	}
	var lost []int
	for index := range batch.Lines() {
		if results[index] != "" {
			continue
		}
		exists, err := r.collectIfEnded(ctx, batch.JobID(index))
		if err != nil {
			return err
		} else if exists {
			continue
		} else if index >= state.Started { // the count itself may have lost writes, so only a missing job ends the search
			break
		}
		lost = append(lost, index)
	}
	return r.startAgain(ctx, batch, lost)
}

func (r *Runner) collectIfEnded(ctx context.Context, id string) (exists bool, err error) {
	outcome, err := r.Bus.Outcome(ctx, id, "")
	if err == nil {
		return true, r.collect(ctx, outcome)
	} else if errors.Is(err, subjects.ErrNotFound) {
		_, err = r.Bus.Record(ctx, id, "")
	}
	if errors.Is(err, subjects.ErrNotFound) {
		return false, nil
	}
	return true, err
}

func (r *Runner) startAgain(ctx context.Context, batch *subjects.Batch, indexes []int) error {
	if len(indexes) == 0 {
		return nil
	}
	// A job is also missing if it has ended and passed its retention since the results were read.
	results, err := r.Bus.LineResults(ctx, batch.ID)
	if err != nil {
		return err
	}
	var loaded subjects.BatchPart
	var lines []subjects.BatchLine
	for _, index := range indexes {
		if results[index] != "" {
			continue
		}
		part, first := partAt(batch, index)
		if part != loaded {
			loaded = part
			lines, err = r.Bus.PartLines(ctx, part)
		}
		if err == nil {
			err = r.startLine(ctx, batch, index, lines[index-first])
		}
		if err != nil {
			return err
		}
	}
	return nil
}
