package persistence

import (
	"context"

	"github.com/uptrace/bun"
)

// insertResult counts a batch's new rows and lists its refused ones. Any others were duplicates.
type insertResult struct {
	inserted int
	refused  []refusal
}

// refusal is a row that the database will never take.
type refusal struct {
	jobID  string
	reason error
}

// insert stores the rows whose job is not in the ledger yet, and is safe to repeat. If the database refuses a row,
// insert splits the batch in halves until it has found that row, and stores the others.
func (l *Ledger) insert(ctx context.Context, rows []jobRow) (insertResult, error) {
	if len(rows) == 0 {
		return insertResult{}, nil
	}
	inserted, err := l.insertTogether(ctx, rows)
	if !l.engine.isBadRow(err) {
		return insertResult{inserted: inserted}, err
	}
	if len(rows) == 1 {
		return insertResult{refused: []refusal{{rows[0].JobID, err}}}, nil
	}
	first, err := l.insert(ctx, rows[:len(rows)/2])
	if err != nil {
		return first, err
	}
	second, err := l.insert(ctx, rows[len(rows)/2:])
	return insertResult{first.inserted + second.inserted, append(first.refused, second.refused...)}, err
}

func (l *Ledger) insertTogether(ctx context.Context, rows []jobRow) (int, error) {
	var inserted []jobRow
	err := l.write(ctx, func(ctx context.Context, tx bun.Tx) (err error) {
		inserted, err = l.engine.insertNew(ctx, tx, rows)
		if err != nil || len(inserted) == 0 {
			return err
		}
		for _, r := range []rollup{hours, days, tenantDays} {
			if err := r.add(ctx, tx, inserted); err != nil {
				return err
			}
		}
		return markStale(ctx, tx, inserted)
	})
	if err != nil {
		return 0, err
	}
	return len(inserted), nil
}
