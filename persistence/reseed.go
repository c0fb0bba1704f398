package persistence

import (
	"context"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/async"
)

// reseedBudgets has the totals of the tenants with limits or a hard budget published again. After a restore the ledger
// can be ahead of NATS, and what was spent since the backup must not be spent a second time.
func (r *Recorder) reseedBudgets(ctx context.Context) error {
	tenants, err := r.bus.MeteredTenants(ctx)
	for err != nil && async.Sleep(ctx, time.Second) {
		tenants, err = r.bus.MeteredTenants(ctx)
	}
	for some := range slices.Chunk(tenants, totalsPerRound) {
		marks := make([]staleMark, len(some))
		for i, tenant := range some {
			marks[i] = newStaleMark(tenant)
		}
		err := r.untilDatabaseAnswers(ctx, ctx, func(ctx context.Context) error {
			return r.ledger.write(ctx, func(ctx context.Context, tx bun.Tx) error {
				_, err := tx.NewInsert().Model(&marks).On("CONFLICT (tenant) DO NOTHING").Exec(ctx)
				return err
			})
		})
		if err != nil {
			return err
		}
		async.Notify(r.totalsStale)
	}
	return nil
}
