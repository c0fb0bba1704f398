package persistence

import (
	"context"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
	"github.com/sluice-llm/sluice/subjects"
)

// database is an empty database that any number of ledgers can open, as processes would.
type database struct{ url, dir string }

// sharedPostgres lends each test a database of its own on one server, since a server takes a
// second to make. It lives as long as the test that started it.
type sharedPostgres struct {
	server *postgres.Server
	made   int
}

func (s *sharedPostgres) newDatabase(t *testing.T) database {
	s.made++
	name := fmt.Sprintf("ledger%d", s.made)
	execute(t, database{url: s.server.URL()}.open(t), "CREATE DATABASE "+name)
	return database{url: strings.TrimSuffix(s.server.URL(), "postgres") + name}
}

// onBothDatabases runs each case on an empty SQLite database and an empty PostgreSQL one.
func onBothDatabases(t *testing.T, cases map[string]func(*testing.T, database)) {
	t.Parallel()
	t.Run("sqlite", func(t *testing.T) {
		t.Parallel()
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, database{dir: filepath.Join(t.TempDir(), "a dir #1 100%")}) })
		}
	})
	t.Run("postgres", func(t *testing.T) {
		t.Parallel()
		shared := sharedPostgres{server: postgres.Start(t)}
		for name, test := range cases {
			t.Run(name, func(t *testing.T) { test(t, shared.newDatabase(t)) })
		}
	})
}

func (d database) open(t testing.TB) *Ledger {
	t.Helper()
	l, err := Open(d.url, d.dir)
	check(t, err)
	t.Cleanup(func() { check(t, l.Close()) })
	return l
}

func (d database) migrated(t testing.TB) *Ledger {
	t.Helper()
	l := d.open(t)
	check(t, l.migrate(t.Context()))
	return l
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func equal[T any](t testing.TB, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s is %+v, want %+v", what, got, want)
	}
}

func execute(t testing.TB, l *Ledger, statement string) {
	t.Helper()
	_, err := l.writer.ExecContext(t.Context(), statement)
	check(t, err)
}

// events makes n jobs of 10 tokens in, 5 out and a tenth of a cent each.
func events(tenant string, n int) []subjects.UsageEvent {
	all := make([]subjects.UsageEvent, n)
	for i := range all {
		all[i] = subjects.UsageEvent{
			JobID: fmt.Sprintf("job_%s_%d", tenant, i), At: time.Now(), Tenant: tenant, Endpoint: "/v1/chat/completions",
			Priority: "normal", Provider: "main", Model: "m", Status: "succeeded", Attempts: 1,
			Consumption: subjects.Consumption{InputTokens: 10, OutputTokens: 5, CostUSD: new(0.001)},
		}
	}
	return all
}

func rowsOf(events []subjects.UsageEvent) []jobRow {
	rows := make([]jobRow, len(events))
	for i, e := range events {
		rows[i] = newJobRow(e, time.Now())
	}
	return rows
}

func insert(t testing.TB, l *Ledger, events ...subjects.UsageEvent) insertResult {
	t.Helper()
	result, err := l.insert(t.Context(), rowsOf(events))
	check(t, err)
	return result
}

func report(t testing.TB, l *Ledger, q api.UsageQuery) []api.UsageRow {
	t.Helper()
	rows, err := l.Report(t.Context(), q)
	check(t, err)
	return rows
}

// total is the sum of the whole ledger, which is zero before it is made.
func total(t testing.TB, l *Ledger) api.UsageRow {
	t.Helper()
	return append(report(t, l, api.UsageQuery{}), api.UsageRow{})[0]
}

// refuse makes the database reject one job's row, as a constraint of the operator's might.
func refuse(t testing.TB, d database, l *Ledger, jobID string) {
	t.Helper()
	if d.url != "" {
		execute(t, l, "ALTER TABLE usage_jobs ADD CHECK (job_id <> '"+jobID+"')")
		return
	}
	execute(t, l, "CREATE TRIGGER refuse BEFORE INSERT ON usage_jobs WHEN NEW.job_id = '"+jobID+"' BEGIN SELECT RAISE(ABORT, 'no'); END")
}

func TestInsert(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"the first row for a job wins": func(t *testing.T, d database) {
			l, jobs := d.migrated(t), events("acme", 2)
			repeat := jobs[0]
			repeat.Provider, repeat.InputTokens, repeat.At = "backup", 999, repeat.At.Add(-48*time.Hour)
			equal(t, "the first batch", insert(t, l, jobs[0], repeat).inserted, 1)
			equal(t, "the second", insert(t, l, repeat, jobs[1]).inserted, 1)
			equal(t, "the third", insert(t, l, repeat).inserted, 0)
			equal(t, "the report", report(t, l, api.UsageQuery{GroupBy: []string{"provider"}}), []api.UsageRow{
				{Provider: new("main"), Requests: 2, Attempts: 2, InputTokens: 20, OutputTokens: 10, CostUSD: 0.002},
			})
		},

		"repeats among many rows add nothing to the sums": func(t *testing.T, d database) {
			l, known, fresh := d.migrated(t), events("known", 45), events("fresh", 45)
			insert(t, l, known...)
			var mixed []subjects.UsageEvent
			for i := range known {
				mixed = append(mixed, known[i], fresh[i], fresh[i/2])
			}
			equal(t, "the rows inserted", insert(t, l, mixed...).inserted, len(fresh))
			for _, tenant := range []string{"known", "fresh"} {
				equal(t, tenant, report(t, l, api.UsageQuery{Tenant: tenant})[0].Requests, 45)
			}
		},

		"any text stays text": func(t *testing.T, d database) {
			l := d.migrated(t)
			for tenant, stored := range map[string]string{
				`'; DROP TABLE usage_jobs; --`: `'; DROP TABLE usage_jobs; --`,
				`\' ? ?0 $1 %_ "é"`:            `\' ? ?0 $1 %_ "é"`,
				"a\x00b":                       "a\uFFFDb",
				"c\xffd":                       "c\uFFFDd",
				strings.Repeat("€", 5000):      strings.Repeat("€", 85),
			} {
				e := events(tenant, 1)[0]
				e.Feature, e.Model, e.ErrorCode = tenant, tenant, tenant
				equal(t, "the result", insert(t, l, e), insertResult{inserted: 1})
				rows := report(t, l, api.UsageQuery{GroupBy: []string{"feature"}, Tenant: tenant})
				if len(rows) != 1 || *rows[0].Feature != stored {
					t.Errorf("%q came back as %+v", tenant, rows)
				}
			}
		},

		"absurd numbers spoil no sum": func(t *testing.T, d database) {
			l, jobs := d.migrated(t), events("acme", 3)
			for i := range jobs {
				jobs[i].At, jobs[i].InputTokens, jobs[i].OutputTokens, jobs[i].CostUSD = time.Time{}, math.MaxInt64, -1, new(1e300)
			}
			insert(t, l, jobs...)
			equal(t, "the last hour", report(t, l, api.UsageQuery{From: time.Now().Add(-time.Hour)}), []api.UsageRow{
				{Requests: 3, Attempts: 3, InputTokens: 3 * maxCount, CostUSD: 3 * maxCostUSD},
			})
		},

		"a refused row blocks no other": func(t *testing.T, d database) {
			l := d.migrated(t)
			refuse(t, d, l, "job_acme_6")
			result := insert(t, l, events("acme", 100)...)
			if len(result.refused) != 1 || result.refused[0].jobID != "job_acme_6" {
				t.Errorf("refused %v", result.refused)
			}
			equal(t, "the requests", total(t, l).Requests, 99)
		},

		"writers at once count each job once": func(t *testing.T, d database) {
			var jobs []subjects.UsageEvent
			for i := range 300 {
				jobs = append(jobs, events(fmt.Sprint(i), 1)...)
			}
			writers, failures := []*Ledger{d.migrated(t), d.open(t), d.open(t)}, make(chan error)
			for i, l := range writers {
				rows := rowsOf(jobs)
				rows = append(rows[i*100:], rows[:i*100]...)
				go func() {
					_, err := l.insert(t.Context(), rows)
					failures <- err
				}()
			}
			for range writers {
				equal(t, "a writer's error", <-failures, nil)
			}
			equal(t, "the requests", total(t, writers[0]).Requests, 300)
		},

		"open reports do not hold it up": func(t *testing.T, d database) {
			l := d.migrated(t)
			insert(t, l, events("before", 2)...)
			for range maxReaders {
				tx, err := l.reader.BeginTx(t.Context(), nil)
				check(t, err)
				defer func() { check(t, tx.Rollback()) }()
				_, err = tx.NewSelect().Table(tenantDays.table).Count(t.Context())
				check(t, err)
			}
			ctx, cancel := context.WithTimeout(t.Context(), patience)
			defer cancel()
			result, err := l.insert(ctx, rowsOf(events("during", 2)))
			check(t, err)
			equal(t, "the rows inserted", result.inserted, 2)
		},
	})
}

func TestOpenTouchesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "data")
	l := database{dir: dir}.open(t)
	check(t, l.Ping(t.Context()))
	equal(t, "the report", report(t, l, api.UsageQuery{}), []api.UsageRow{})
	if _, err := os.Stat(dir); err == nil {
		t.Error("the directory was made")
	}
}

func TestBadURLIsRefusedWithoutItsPassword(t *testing.T) {
	for _, url := range []string{"postgres://u:SECRET%@127.0.0.1/db", "mysql://u:SECRET@127.0.0.1/db", "postgres://u:SECRET@127.0.0.1/db?sslmode=maybe"} {
		if _, err := Open(url, ""); err == nil || strings.Contains(err.Error(), "SECRET") {
			t.Errorf("%s gave %v", url, err)
		}
	}
}
