package usage

import (
	"database/sql"
	"flag"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/uptrace/bun/driver/pgdriver"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
)

var outage = flag.Duration("outage", 0, "keep PostgreSQL stopped for at least this long under load")

func TestDatabaseOutageHurtsNoCallAndLosesNothing(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	sluice, _ := serve(t, onPostgres(database)+"plans: {all: {budget: {daily_tokens: 1000000000}}}\ndefault_plan: all\n")
	client := sluice.Client()
	var calls atomic.Int64
	var load sync.WaitGroup
	var stopped atomic.Bool
	stopLoad := func() { stopped.Store(true); load.Wait() }
	defer stopLoad()
	for range 4 {
		load.Go(func() {
			for pace := time.Tick(20 * time.Millisecond); !stopped.Load(); <-pace {
				client.Chat("held").Want(http.StatusOK)
				equal(t, "a job's status", client.Wait(client.Submit("kept").ID).Status, api.Succeeded)
				calls.Add(2)
			}
		})
	}
	client.Usage(20)

	database.Stop()
	before, end := calls.Load(), time.Now().Add(*outage)
	testbed.Eventually(t, "the outage in the metrics", func() bool {
		metrics := client.Metrics()
		return metrics.Sum("sluice_recorder_database_up") == 0 && metrics.Sum("sluice_recorder_lag_seconds") > 0 && metrics.Sum("sluice_usage_backlog") > 0
	})
	refused(t, client.Get("/v1/usage"), api.LedgerUnavailable, "database")
	client.Get("/readyz").Want(http.StatusOK)
	testbed.Eventually(t, "calls during the outage", func() bool { return calls.Load() > before+100 })
	time.Sleep(time.Until(end))
	during := calls.Load() - before
	database.Start()
	stopLoad()

	awaitReports(t, client)
	total := calls.Load()
	equal(t, "the totals", sumsOf(settled(t, client, int(total))), onBackup(total))
	testbed.Eventually(t, "the tenant's totals", func() bool {
		return tenantOf(client, "default").Spent.MonthlyTokens == total*(inputTokens+outputTokens)
	})
	t.Logf("%d calls, %d of them during the outage", total, during)
}

func openPostgres(t *testing.T, database *postgres.Server) *sql.DB {
	db := sql.OpenDB(pgdriver.NewConnector(pgdriver.WithDSN(database.URL()), pgdriver.WithInsecure(true)))
	t.Cleanup(func() { db.Close() })
	return db
}

func awaitReports(t *testing.T, client *testbed.Client) {
	t.Helper()
	testbed.Eventually(t, "a report", func() bool { return client.Get("/v1/usage").Status == http.StatusOK })
}

func TestRecorderKilledInMidWriteBooksEachJobOnce(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	sluice, _ := serve(t, onPostgres(database)+"jobs: {lease: 1s}\n", testbed.Roles("edge,worker"))
	client, recorder := sluice.Client(), sluice.Join("recorder")
	client.Submit("the first")
	awaitReports(t, client)
	client.Usage(1)

	// The recorder writes the jobs and then their sums, so this lock stops it halfway.
	db := openPostgres(t, database)
	lock, err := db.BeginTx(t.Context(), nil)
	testbed.Check(t, "begin", err)
	_, err = lock.Exec("LOCK TABLE usage_days IN EXCLUSIVE MODE")
	testbed.Check(t, "lock the sums", err)
	for range 99 {
		client.Submit("hi")
	}
	testbed.Eventually(t, "a write that is halfway", func() bool {
		var blocked int
		testbed.Check(t, "read the locks", db.QueryRow("SELECT count(*) FROM pg_locks WHERE NOT granted").Scan(&blocked))
		return blocked > 0
	})
	recorder.Restart()
	testbed.Check(t, "unlock", lock.Rollback())
	equal(t, "the totals", sumsOf(settled(t, client, 100)), onBackup(100))
}

func TestNULInOneJobBlocksNoOtherAndNoTextIsRecorded(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	sluice, provider := serve(t, onPostgres(database))
	provider.Handle(func(call *testbed.Call) {
		if strings.Contains(call.Prompt, "\x00") {
			call.Status(http.StatusBadRequest, nil, `{"error":{"message":"private\u0000words","code":"private\u0000"}}`)
		} else {
			answerUnlessMain(call)
		}
	})
	client := sluice.Client()
	for i := range 10 {
		if i == 4 {
			client.SubmitJob(api.Submission{URL: testbed.ChatPath, Body: client.ChatBody("private\x00words"), Metadata: []byte(`{"private":"\u0000"}`)})
		} else {
			client.Submit("private words")
		}
	}
	awaitReports(t, client)
	equal(t, "requests", settled(t, client, 10).Requests, 10)
	var coded, quoting int
	testbed.Check(t, "read the ledger", openPostgres(t, database).QueryRow(`SELECT count(*) FILTER (WHERE status = 'failed' AND error_code <> ''),
		count(*) FILTER (WHERE usage_jobs::text LIKE '%private%') FROM usage_jobs`).Scan(&coded, &quoting))
	equal(t, "failures with a code, and rows with text", fmt.Sprint(coded, quoting), "1 0")
}

func TestFullUsageStreamDropsEventsAndNoCall(t *testing.T) {
	t.Parallel()
	database := postgres.Start(t)
	sluice, _ := serve(t, onPostgres(database)+"usage: {max_buffer: 8KiB}\n")
	client, began := sluice.Client(), time.Now()
	awaitReports(t, client)
	database.Stop()
	const calls = 100
	for range calls / 2 {
		client.Chat("held").Want(http.StatusOK)
		equal(t, "a job's status", client.Wait(client.Submit("kept").ID).Status, api.Succeeded)
	}
	dropped := func() int64 { return int64(client.Metrics().Sum("sluice_usage_dropped_total")) }
	testbed.Eventually(t, "a dropped event", func() bool { return dropped() > 0 })

	database.Start()
	awaitReports(t, client)
	client.Usage(1)
	testbed.Eventually(t, "every call to be booked or counted as dropped", func() bool { return report(client, "")[0].Requests+dropped() == calls })
	warnings := strings.Count(sluice.Logs(), "the usage stream is full")
	if most := 1 + int(time.Since(began).Minutes()); warnings < 1 || warnings > most {
		t.Errorf("%d warnings, want 1 to %d", warnings, most)
	}
}
