package persistence

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	// Old rows go in short transactions with pauses between them, so that new ones are not held up.
	deletedAtOnce = 2000
	deletePause   = 20 * time.Millisecond
)

// errPastRetention refuses an event that may have been booked before, since the row that would tell is gone.
var errPastRetention = errors.New("the job ended before the time up to which usage.retention has deleted records")

// SetRetention says how long the rows of single jobs are kept, where zero keeps them all. Call it before Run.
func (r *Recorder) SetRetention(current func() time.Duration) { r.retention = &current }

// caughtUp notes that the events booked before that time are stored. Retention counts from then and not from now, or
// after a long outage it would refuse the events that are still waiting.
func (r *Recorder) caughtUp(to time.Time) {
	var cutoff int64
	if r.retention == nil {
		return
	}
	if keep := (*r.retention)(); keep > 0 {
		cutoff = roundDown(ledgerTime(to.Add(-keep)), hour)
	}
	previous := r.cutoff.Swap(cutoff)
	if cutoff > previous {
		async.Notify(r.cutoffMoved)
	}
}

// applyRetention deletes the rows of single jobs and charges as they pass the cutoff, until ctx ends. The sums stay.
func (r *Recorder) applyRetention(ctx context.Context) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.cutoffMoved:
		}
		if err := errors.Join(r.deleteOld(ctx, jobsTable), r.deleteOld(ctx, chargesTable)); err != nil {
			return err
		}
	}
}

func (r *Recorder) deleteOld(ctx context.Context, table string) error {
	for {
		var deleted int64
		err := r.untilDatabaseAnswers(ctx, ctx, func(ctx context.Context) (err error) {
			deleted, err = r.ledger.deleteOldest(ctx, table, r.cutoff.Load())
			return err
		})
		if err != nil || deleted == 0 {
			return err
		}
		if table == jobsTable {
			r.deleted.Add(float64(deleted))
		}
		async.Sleep(ctx, deletePause)
	}
}

// deleteOldest deletes some of a table's rows before the cutoff, which is a whole hour, and counts them.
func (l *Ledger) deleteOldest(ctx context.Context, table string, cutoff int64) (deleted int64, err error) {
	err = l.write(ctx, func(ctx context.Context, tx bun.Tx) error {
		var last sql.NullInt64
		err := tx.NewRaw("SELECT MAX(at) FROM (SELECT at FROM ? WHERE at < ? ORDER BY at LIMIT ?) AS oldest",
			bun.Ident(table), cutoff, deletedAtOnce).Scan(ctx, &last)
		if err != nil || !last.Valid {
			return err
		}
		// The mark follows the rows and not the cutoff, so a clock that jumps ahead cannot move it far into the future.
		_, err = tx.ExecContext(ctx, "UPDATE usage_retention SET deleted_before = ?0 WHERE deleted_before < ?0", roundDown(last.Int64, hour)+hour)
		if err != nil {
			return err
		}
		result, err := tx.ExecContext(ctx, "DELETE FROM ? WHERE at <= ?", bun.Ident(table), last.Int64)
		if err == nil {
			deleted, err = result.RowsAffected()
		}
		return err
	})
	return deleted, err
}

// deletedBefore returns the hour before which rows of single jobs may be gone.
func deletedBefore(ctx context.Context, db bun.IDB) (at int64, err error) {
	err = db.NewRaw("SELECT deleted_before FROM usage_retention").Scan(ctx, &at)
	return at, err
}
