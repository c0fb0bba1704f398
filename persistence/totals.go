package persistence

import (
	"context"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/subjects"
)

// staleMark says that a tenant's published totals are behind the ledger. It is written with the
// tenant's rows and removed after publishing, so a crash in between loses nothing.
type staleMark struct {
	bun.BaseModel `bun:"usage_stale_totals"`

	Tenant string
	Since  int64
	// Token changes with each write, so that a publisher can tell whether rows were added after it read.
	Token int64
}

func newStaleMark(tenant string) staleMark {
	return staleMark{Tenant: tenant, Since: time.Now().UnixNano(), Token: rand.Int64()}
}

// markStale marks the jobs' tenants. One that is marked already keeps its Since, and so its place in line.
func markStale(ctx context.Context, tx bun.Tx, jobs []sumRow) error {
	var marks []staleMark
	marked := map[string]bool{}
	for _, job := range jobs {
		if !marked[job.Tenant] {
			marked[job.Tenant] = true
			marks = append(marks, newStaleMark(job.Tenant))
		}
	}
	_, err := tx.NewInsert().Model(&marks).On("CONFLICT (tenant) DO UPDATE").Set("token = EXCLUDED.token").Exec(ctx)
	return err
}

// staleTenants returns the oldest marks.
func (l *Ledger) staleTenants(ctx context.Context, limit int64) ([]staleMark, error) {
	var marks []staleMark
	err := l.writer.NewSelect().Model(&marks).Order("since").Limit(limit).Scan(ctx)
	return marks, err
}

// totalsOf returns each marked tenant's use in the UTC day and month of now, in the marks' order.
func totalsOf(ctx context.Context, db bun.IDB, marks []staleMark, now time.Time) ([]subjects.Totals, error) {
	now = now.UTC()
	today := roundDown(now.UnixNano(), day)
	// With the days spelled out, the query looks rows up by key and reads no other tenant's.
	var daysOfMonth []int64
	for d := now.AddDate(0, 0, 1-now.Day()); d.Month() == now.Month(); d = d.AddDate(0, 0, 1) {
		daysOfMonth = append(daysOfMonth, roundDown(d.UnixNano(), day))
	}
	var sums []struct {
		Tenant                     string
		DailyTokens, MonthlyTokens int64
		DailyCost, MonthlyCost     int64
	}
	err := db.NewRaw(`
		SELECT tenant,
			CAST(SUM(CASE WHEN at = ?0 THEN input_tokens + output_tokens + charge_tokens ELSE 0 END) AS BIGINT) AS daily_tokens,
			CAST(SUM(CASE WHEN at = ?0 THEN cost_nano_usd ELSE 0 END) AS BIGINT) AS daily_cost,
			CAST(SUM(input_tokens + output_tokens + charge_tokens) AS BIGINT) AS monthly_tokens,
			CAST(SUM(cost_nano_usd) AS BIGINT) AS monthly_cost
		FROM usage_tenant_days WHERE at IN ?1 AND tenant IN ?2 GROUP BY tenant`,
		today, bun.Tuple(daysOfMonth), bun.Tuple(tenantsOf(marks))).Scan(ctx, &sums)
	if err != nil {
		return nil, err
	}

	totals := make([]subjects.Totals, len(marks))
	byTenant := map[string]*subjects.Totals{}
	for i, mark := range marks {
		totals[i] = subjects.Totals{Tenant: mark.Tenant, Day: now.Format(time.DateOnly)}
		byTenant[mark.Tenant] = &totals[i]
	}
	for _, sum := range sums {
		t := byTenant[sum.Tenant]
		t.DailyTokens, t.DailyUSD = sum.DailyTokens, float64(sum.DailyCost)/nanoPerUSD
		t.MonthlyTokens, t.MonthlyUSD = sum.MonthlyTokens, float64(sum.MonthlyCost)/nanoPerUSD
	}
	return totals, nil
}

// clearMarks ends a round. If the totals that were published differ from the ledger's, the tenant gets a new mark,
// even if its old one is gone: they may have overwritten another recorder's newer totals. A mark that changed
// during the round moves to the back of the line and keeps its token, or two overlapping recorders would keep
// marking each other's tenants for ever. All other marks are removed.
func (l *Ledger) clearMarks(ctx context.Context, marks []staleMark, published map[string]subjects.Totals, now time.Time) error {
	return l.write(ctx, func(ctx context.Context, tx bun.Tx) error {
		var removed []staleMark
		err := tx.NewRaw("DELETE FROM usage_stale_totals WHERE tenant IN ? RETURNING tenant, since, token",
			bun.Tuple(tenantsOf(marks))).Scan(ctx, &removed)
		if err != nil {
			return err
		}
		current, err := totalsOf(ctx, tx, marks, now)
		if err != nil {
			return err
		}
		var again []staleMark
		for i, mark := range marks {
			next := newStaleMark(mark.Tenant)
			newer := slices.IndexFunc(removed, func(m staleMark) bool { return m.Tenant == mark.Tenant && m.Token != mark.Token })
			if published[mark.Tenant] != current[i] {
				again = append(again, next)
			} else if newer >= 0 {
				next.Token = removed[newer].Token
				again = append(again, next)
			}
		}
		if len(again) > 0 {
			_, err = tx.NewInsert().Model(&again).Exec(ctx)
		}
		return err
	})
}

func tenantsOf(marks []staleMark) []string {
	tenants := make([]string, len(marks))
	for i, mark := range marks {
		tenants[i] = mark.Tenant
	}
	return tenants
}
