package persistence

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// Totals are published in rounds. These two limit the writes to NATS to 400 a second, however many tenants are
	// busy.
	totalsInterval = 500 * time.Millisecond
	totalsPerRound = 200
	// totalsPoll is how often an idle recorder checks for totals that a dead one left, and for a database outage.
	totalsPoll = 10 * time.Second
	// totalsTimeout bounds a round's writes while NATS is down.
	totalsTimeout = 5 * time.Second
)

// publishTotals keeps the tenants' totals on NATS in step with the ledger, until ctx ends.
func (r *Recorder) publishTotals(ctx context.Context) error {
	for ctx.Err() == nil {
		var worked bool
		err := r.untilDatabaseAnswers(ctx, ctx, func(ctx context.Context) (err error) {
			worked, err = r.publishRound(ctx)
			return err
		})
		if err != nil {
			return err
		}
		if worked {
			async.Sleep(ctx, totalsInterval)
			continue
		}
		select {
		case <-ctx.Done():
		case <-r.totalsStale:
		case <-time.After(totalsPoll):
		}
	}
	return ctx.Err()
}

// publishRound publishes the totals that have been stale longest. It returns only database errors: totals that
// NATS did not accept stay marked for a later round.
func (r *Recorder) publishRound(ctx context.Context) (worked bool, err error) {
	marks, err := r.ledger.staleTenants(ctx, totalsPerRound)
	if err != nil || len(marks) == 0 {
		return false, err
	}
	now := time.Now()
	totals, err := totalsOf(ctx, r.ledger.writer, marks, now)
	if err != nil {
		return false, err
	}

	publishing, cancel := context.WithTimeout(ctx, totalsTimeout)
	defer cancel()
	published := map[string]subjects.Totals{}
	for _, t := range totals {
		if err := r.bus.PutTotals(publishing, t); err == nil {
			published[t.Tenant] = t
		} else if ctx.Err() == nil {
			r.natsDown.warn("cannot publish a tenant's totals; trying again", "error", err)
		}
	}
	return true, r.ledger.clearMarks(ctx, marks, published, now)
}
