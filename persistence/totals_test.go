package persistence

import (
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

func stale(t *testing.T, l *Ledger) []staleMark {
	t.Helper()
	marks, err := l.staleTenants(t.Context(), totalsPerRound)
	check(t, err)
	return marks
}

// beginRound reads what a recorder would publish, and returns the round's end.
func beginRound(t *testing.T, l *Ledger, unpublished ...string) (clearMarks func()) {
	marks, now := stale(t, l), time.Now()
	totals, err := totalsOf(t.Context(), l.writer, marks, now)
	check(t, err)
	published := map[string]subjects.Totals{}
	for _, total := range totals {
		if !slices.Contains(unpublished, total.Tenant) {
			published[total.Tenant] = total
		}
	}
	return func() { check(t, l.clearMarks(t.Context(), marks, published, now)) }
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
			totals, err := totalsOf(t.Context(), l.writer, stale(t, l), today.Add(23*time.Hour).In(time.FixedZone("", 7200)))
			check(t, err)
			equal(t, "the totals", totals, []subjects.Totals{
				{Tenant: "acme", Day: "2026-01-31", DailyTokens: 15, DailyUSD: 0.001, MonthlyTokens: 45, MonthlyUSD: 0.003},
				{Tenant: "past", Day: "2026-01-31"},
			})
		},

		"count the tokens of every billed call once, with or without a price": func(t *testing.T, d database) {
			l, job := d.migrated(t), events("acme", 1)[0]
			job.At = newYear
			job.Steps = job.Steps.With(subjects.Step{Provider: "unpriced", Usage: &subjects.Consumption{InputTokens: 10, OutputTokens: 2000}})
			for range 2 {
				insert(t, l, job, lateCharge(job, 0))
			}
			totals, err := totalsOf(t.Context(), l.writer, stale(t, l), newYear)
			check(t, err)
			equal(t, "the tokens", []int64{totals[0].DailyTokens, totals[0].MonthlyTokens}, []int64{2040, 2040})
			for _, to := range []time.Duration{time.Minute, time.Hour} { // from single rows, and from a rollup
				rows := report(t, l, api.UsageQuery{GroupBy: []string{"provider"}, To: newYear.Add(to)})
				equal(t, "the providers with something to report", len(rows), 2)
			}
		},

		"stay stale until what was published holds": func(t *testing.T, d database) {
			l, busy := d.migrated(t), events("busy", 2)
			insert(t, l, busy[0])
			insert(t, l, events("failed", 1)...)
			insert(t, l, events("done", 1)...)
			clearMarks := beginRound(t, l, "failed")
			insert(t, l, events("later", 1)...)
			insert(t, l, busy[1])
			equal(t, "the line", tenantsOf(stale(t, l)), []string{"busy", "failed", "done", "later"})

			clearMarks()
			equal(t, "the line after a round", tenantsOf(stale(t, l)), []string{"later", "busy", "failed"})
		},

		"are stale again after a slow recorder publishes old ones": func(t *testing.T, d database) {
			l, jobs := d.migrated(t), events("acme", 2)
			insert(t, l, jobs[0])
			settleSlow := beginRound(t, l)
			insert(t, l, jobs[1])
			beginRound(t, l)()
			equal(t, "the marks after the quick one", len(stale(t, l)), 0)
			settleSlow()
			equal(t, "the marks after the slow one", len(stale(t, l)), 1)
		},

		"stay stale if a slow recorder publishes during a later round": func(t *testing.T, d database) {
			l, jobs := d.migrated(t), events("acme", 2)
			insert(t, l, jobs[0])
			settleSlow := beginRound(t, l)
			insert(t, l, jobs[1])
			settleQuick := beginRound(t, l)
			settleSlow()
			settleQuick()
			equal(t, "the marks", len(stale(t, l)), 1)
		},

		"come to rest although two recorders' rounds always overlap": func(t *testing.T, d database) {
			l, jobs := d.migrated(t), events("acme", 2)
			insert(t, l, jobs[0])
			settleEarlier := beginRound(t, l)
			insert(t, l, jobs[1])
			for rounds := 0; len(stale(t, l)) > 0; rounds++ {
				if rounds == 5 {
					t.Fatal("the recorders keep each other at work")
				}
				settleLater := beginRound(t, l)
				settleEarlier()
				settleEarlier = settleLater
			}
			settleEarlier()
			equal(t, "the marks", len(stale(t, l)), 0)
		},
	})
}
