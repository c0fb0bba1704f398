package persistence

import (
	"cmp"
	"flag"
	"fmt"
	"math/rand/v2"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
	"github.com/sluice-llm/sluice/subjects"
)

var (
	benchmarkRecords = flag.Int("records", 1_000_000, "records in the ledger of BenchmarkCallRecords")
	scratchDir       = flag.String("scratch-dir", "", "a folder in which BenchmarkCallRecords keeps its SQLite ledger between runs")
	scratchURL       = flag.String("scratch-url", "", "an empty PostgreSQL database for the same")
)

// Record i ends at newYear + i × recordEvery, and its id is firstRecordID + i, written twice.
const (
	recordEvery   = 250 * time.Millisecond
	firstRecordID = 1_000_000_000_000_000
)

// BenchmarkCallRecords times look-ups in a large ledger. Tenants take turns, so each record of a page is in another part
// of the table.
func BenchmarkCallRecords(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkCallRecords(b, database{dir: cmp.Or(*scratchDir, b.TempDir())}) })
	b.Run("postgres", func(b *testing.B) {
		url := *scratchURL
		if url == "" {
			url = postgres.Start(b).URL()
		}
		benchmarkCallRecords(b, database{url: url})
	})
}

func benchmarkCallRecords(b *testing.B, d database) {
	l, rng := d.migrated(b), rand.New(rand.NewPCG(5, 6))
	fillRecords(b, d, l, *benchmarkRecords)
	timeEach := func(name string, lookUp func(b *testing.B, id, tenant string)) {
		b.Run(name, func(b *testing.B) {
			var slowest time.Duration
			for b.Loop() {
				i, began := rng.IntN(*benchmarkRecords), time.Now()
				lookUp(b, fmt.Sprintf("job_%d%[1]d", firstRecordID+i), fmt.Sprint("tenant-", i%benchmarkTenants))
				slowest = max(slowest, time.Since(began))
			}
			b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		})
	}
	timeEach("by-id", func(b *testing.B, id, tenant string) {
		call, err := l.Call(b.Context(), id, tenant)
		if err != nil || call == nil || len(call.Steps) != 1 {
			b.Fatalf("%s is %+v, %v", id, call, err)
		}
	})
	timeEach("latest-page", func(b *testing.B, _, tenant string) {
		equal(b, "the page's length", len(listCalls(b, l, api.CallQuery{Tenant: tenant, Limit: 100}).Data), 100)
	})
	timeEach("filter-that-matches-none", func(b *testing.B, _, tenant string) {
		equal(b, "the page's length", len(listCalls(b, l, api.CallQuery{Tenant: tenant, Status: api.Failed, Limit: 100}).Data), 0)
	})
}

// fillRecords brings the ledger up to that many records, with one statement. It leaves out the sums, and turns off the
// databases' logs, neither of which a look-up reads.
func fillRecords(tb testing.TB, d database, l *Ledger, records int) {
	start, every := newYear.UnixNano(), int64(recordEvery)
	var have int
	check(tb, l.writer.NewRaw("SELECT COALESCE((MAX(at) - ?) / ? + 1, 0) FROM usage_jobs", start, every).Scan(tb.Context(), &have))
	if have >= records {
		return
	}
	run := func(statement string, args ...any) {
		_, err := l.patient.ExecContext(tb.Context(), statement, args...)
		check(tb, err)
	}
	if d.url == "" {
		run("PRAGMA journal_mode = OFF")
		defer run("PRAGMA journal_mode = WAL")
	} else {
		run("ALTER TABLE usage_jobs SET UNLOGGED")
		defer run("ANALYZE usage_jobs")
	}
	step := subjects.Step{Provider: "main", Model: "gpt-5-mini", StatusCode: 200, RequestID: subjects.NewID("req"), WaitMS: 3, StartMS: 3, DurationMS: 840}
	run(`WITH RECURSIVE n(i) AS (SELECT CAST(?0 AS BIGINT) UNION ALL SELECT i + 1 FROM n WHERE i + 1 < ?1)
		INSERT INTO usage_jobs (job_id, at, tenant, feature, endpoint, provider, model, priority, status, error_code,
			attempts, input_tokens, output_tokens, cache_read_tokens, cache_write_tokens, request_chars, response_chars,
			cost_nano_usd, unpriced_requests, estimated_requests, took_ms, steps)
		SELECT 'job_' || (?2 + i) || (?2 + i), ?3 + i * ?4, 'tenant-' || (i % ?5), '', '/v1/chat/completions', 'main', 'gpt-5-mini',
			'normal', 'succeeded', '', 1, 900, 120, 0, 0, 3600, 700, 465000, 0, 0, 843, ?6 FROM n`,
		have, records, int64(firstRecordID), start, every, benchmarkTenants, encodeSteps(new(subjects.Steps).With(step)))
}
