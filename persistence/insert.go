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
	result, err := l.insertTogether(ctx, rows)
	if !l.engine.isBadRow(err) {
		return result, err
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

func (l *Ledger) insertTogether(ctx context.Context, rows []jobRow) (insertResult, error) {
	var result insertResult
	err := l.write(ctx, func(ctx context.Context, tx bun.Tx) error {
		horizon, err := deletedBefore(ctx, tx)
		if err != nil {
			return err
		}
		jobs := make([]jobRow, 0, len(rows))
		var late []chargeRow
		for _, row := range rows {
			switch {
			case row.At < horizon:
				result.refused = append(result.refused, refusal{row.JobID, errPastRetention})
			case row.late:
				late = append(late, row.charges...)
			default:
				jobs = append(jobs, row)
			}
		}
		if len(jobs) > 0 {
			jobs, err = l.engine.insertNew(ctx, tx, jobs)
		}
		if err != nil {
			return err
		}
		result.inserted = len(jobs)
		return book(ctx, tx, jobs, late)
	})
	if err != nil {
		return insertResult{}, err
	}
	return result, nil
}

// book stores the charges of newly inserted jobs, and the late ones, and adds all that is new to the sums.
func book(ctx context.Context, tx bun.Tx, jobs []jobRow, charges []chargeRow) error {
	added := make([]sumRow, len(jobs))
	for i := range jobs {
		added[i], charges = jobs[i].sum(), append(charges, jobs[i].charges...)
	}
	charges, err := insertCharges(ctx, tx, charges)
	if err != nil || len(jobs)+len(charges) == 0 {
		return err
	}
	for i := range charges {
		added = append(added, charges[i].sum())
	}
	for _, r := range []rollup{hours, days, tenantDays, tierHours, tierDays} {
		if err := r.add(ctx, tx, added); err != nil {
			return err
		}
	}
	return markStale(ctx, tx, added)
}

// withIDs returns the rows that were inserted, given their ids.
func withIDs(rows []jobRow, ids []string) []jobRow {
	if len(ids) == len(rows) {
		return rows
	}
	isNew := make(map[string]bool, len(ids))
	for _, id := range ids {
		isNew[id] = true
	}
	inserted := make([]jobRow, 0, len(ids))
	for _, r := range rows {
		if isNew[r.JobID] {
			inserted = append(inserted, r)
			// If the batch has a job twice, only the first row was inserted.
			delete(isNew, r.JobID)
		}
	}
	return inserted
}
