package persistence

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

func stale(t *testing.T, l *Ledger) []staleMark {
	t.Helper()
	marks, err := l.staleTenants(t.Context(), totalsPerRound)
	check(t, err)
	return marks
}

func TestTotals(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"cover the UTC day and month": func(t *testing.T, d database) {
			l, jobs, past := d.migrated(t), events("acme", 4), events("past", 1)
			today := newYear.AddDate(0, 0, 30)
			jobs[0].At, jobs[1].At, jobs[2].At, jobs[3].At = newYear.Add(-1), newYear, today.Add(-1), today
			past[0].At = newYear.Add(-1)
			insert(t, l, jobs...)
			insert(t, l, past...)
			totals, err := l.totals(t.Context(), stale(t, l), today.Add(23*time.Hour).In(time.FixedZone("", 7200)))
			check(t, err)
			equal(t, "the totals", totals, []subjects.Totals{
				{Tenant: "acme", Day: "2026-01-31", DailyTokens: 15, DailyUSD: 0.001, MonthlyTokens: 45, MonthlyUSD: 0.003},
				{Tenant: "past", Day: "2026-01-31"},
			})
		},

		"stay stale until what was published holds": func(t *testing.T, d database) {
			l, busy := d.migrated(t), events("busy", 2)
			insert(t, l, busy[0])
			insert(t, l, events("failed", 1)...)
			insert(t, l, events("done", 1)...)
			marks := stale(t, l)
			insert(t, l, events("later", 1)...)
			insert(t, l, busy[1])
			equal(t, "the line", tenantsOf(stale(t, l)), []string{"busy", "failed", "done", "later"})

			check(t, l.settle(t.Context(), marks, map[string]bool{"busy": true, "done": true}))
			equal(t, "the line after a round", tenantsOf(stale(t, l)), []string{"later", "busy", "failed"})
		},

		"are stale again after a slow recorder publishes old ones": func(t *testing.T, d database) {
			l, jobs, published := d.migrated(t), events("acme", 2), map[string]bool{"acme": true}
			insert(t, l, jobs[0])
			slow := stale(t, l)
			insert(t, l, jobs[1])
			check(t, l.settle(t.Context(), stale(t, l), published))
			equal(t, "the marks after the quick one", len(stale(t, l)), 0)
			check(t, l.settle(t.Context(), slow, published))
			equal(t, "the marks after the slow one", len(stale(t, l)), 1)
		},
	})
}
