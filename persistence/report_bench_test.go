package persistence

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

var benchmarkRows = flag.Int("rows", 1_000_000, "jobs in the ledger of BenchmarkMonthReport")

const (
	benchmarkTenants = 1000
	benchmarkBatch   = 1000
	benchmarkMonth   = 30 * 24 * time.Hour
)

// BenchmarkMonthReport times a month's report by tenant, and compares the rate of inserts beside
// such reports with their rate alone. Each job has a random tenant and random labels, so the
// hourly sums are nearly as many as the jobs: the worst case for them.
func BenchmarkMonthReport(b *testing.B) {
	b.Run("sqlite", func(b *testing.B) { benchmarkMonthReport(b, database{dir: b.TempDir()}) })
	b.Run("postgres", func(b *testing.B) { benchmarkMonthReport(b, database{url: postgres.Start(b).URL()}) })
}

func benchmarkMonthReport(b *testing.B, d database) {
	l, rng := d.migrated(b), rand.New(rand.NewPCG(3, 4))
	step := benchmarkMonth / time.Duration(*benchmarkRows)
	insertAt := func(start time.Time, n int) time.Duration {
		rows := make([]jobRow, n)
		for i := range rows {
			e := randomEvent(rng)
			e.At, e.Tenant = start.Add(time.Duration(i)*step), fmt.Sprint("tenant-", rng.IntN(benchmarkTenants))
			rows[i] = newJobRow(e, start)
		}
		began := time.Now()
		_, err := l.insert(b.Context(), rows)
		check(b, err)
		return time.Since(began)
	}
	for done := 0; done < *benchmarkRows; done += fullBatch {
		insertAt(newYear.Add(time.Duration(done)*step), min(fullBatch, *benchmarkRows-done))
	}

	month := api.UsageQuery{GroupBy: []string{"tenant"}, From: newYear, To: newYear.Add(benchmarkMonth)}
	var requests int64
	for _, row := range report(b, l, month) {
		requests += row.Requests
	}
	equal(b, "the month's requests", requests, int64(*benchmarkRows))

	ragged := month
	ragged.From, ragged.To = month.From.Add(time.Second), month.To.Add(-time.Second)
	for _, c := range []struct {
		name  string
		query api.UsageQuery
	}{{"whole-days", month}, {"ragged-ends", ragged}} {
		b.Run(c.name, func(b *testing.B) {
			for b.Loop() {
				report(b, l, c.query)
			}
		})
	}

	// A busy gateway's usual case: many jobs add to few sums, and the index of job ids is the cost.
	b.Run("inserts-for-one-tenant", func(b *testing.B) {
		rows := rowsOf(events("busy", benchmarkBatch))
		for b.Loop() {
			for i := range rows {
				rows[i].JobID = randomJobID(rng)
			}
			_, err := l.insert(b.Context(), rows)
			check(b, err)
		}
		b.ReportMetric(float64(b.N*benchmarkBatch)/b.Elapsed().Seconds(), "rows/s")
	})

	b.Run("inserts-beside-reports", func(b *testing.B) {
		var alone, beside time.Duration
		for b.Loop() {
			alone += insertAt(month.To, benchmarkBatch)
			stop := keepReporting(b, l, month)
			beside += insertAt(month.To, benchmarkBatch)
			stop()
		}
		b.ReportMetric(0, "ns/op")
		b.ReportMetric(float64(b.N*benchmarkBatch)/alone.Seconds(), "rows/s-alone")
		b.ReportMetric(alone.Seconds()/beside.Seconds(), "beside/alone")
	})
}

// keepReporting runs one report after another. stop waits for the last to end.
func keepReporting(b *testing.B, l *Ledger, q api.UsageQuery) (stop func()) {
	running, cancel := context.WithCancel(b.Context())
	var reporter sync.WaitGroup
	reporter.Go(func() {
		for running.Err() == nil {
			if _, err := l.Report(b.Context(), q); err != nil {
				b.Error(err)
				return
			}
		}
	})
	return func() {
		cancel()
		reporter.Wait()
	}
}
