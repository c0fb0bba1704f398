package persistence

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/embedded"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/internal/lab/testbed/postgres"
	"github.com/sluice-llm/sluice/subjects"
)

// patience only bounds a failure. It is shorter than the default lease, so no test passes by
// waiting for a redelivery unless it asks for a short one.
const patience = 25 * time.Second

func shortLease(c *config.Config) { c.Jobs.Lease = 300 * time.Millisecond }

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

type runningRecorder struct {
	t        *testing.T
	registry *prometheus.Registry
	cancel   func()
	wait     func() error

	mu  sync.Mutex
	log bytes.Buffer
}

func startRecorder(t *testing.T, bus *subjects.Bus, l *Ledger, setUp ...func(*Recorder)) *runningRecorder {
	ctx, cancel := context.WithTimeout(t.Context(), 2*patience)
	r, ended := &runningRecorder{t: t, registry: prometheus.NewRegistry(), cancel: cancel}, make(chan error, 1)
	r.wait = sync.OnceValue(func() error { return <-ended })
	recorder := NewRecorder(bus, l, slog.New(slog.NewTextHandler(r, nil)), r.registry)
	for _, set := range setUp {
		set(recorder)
	}
	go func() { ended <- recorder.Run(ctx) }()
	t.Cleanup(func() {
		cancel()
		_ = r.wait()
	})
	return r
}

func (r *runningRecorder) stop() {
	r.cancel()
	check(r.t, r.wait())
}

func (r *runningRecorder) Write(line []byte) (int, error) {
	r.t.Logf("%s", line)
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.log.Write(line)
}

func (r *runningRecorder) warnings() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return strings.Count(r.log.String(), "level=WARN")
}

func (r *runningRecorder) metric(name string) float64 {
	families, err := r.registry.Gather()
	check(r.t, err)
	for _, family := range families {
		if family.GetName() == "sluice_recorder_"+name {
			return family.Metric[0].GetCounter().GetValue() + family.Metric[0].GetGauge().GetValue()
		}
	}
	r.t.Fatalf("no metric %s", name)
	return 0
}

func backlog(t testing.TB, bus *subjects.Bus) uint64 {
	t.Helper()
	messages, err := bus.UsageBacklog(t.Context())
	check(t, err)
	return messages
}

func drained(t testing.TB, bus *subjects.Bus) {
	t.Helper()
	eventually(t, "the usage stream is empty", func() bool { return backlog(t, bus) == 0 })
}

func bookEach(t testing.TB, bus *subjects.Bus, events []subjects.UsageEvent) {
	t.Helper()
	for _, e := range events {
		check(t, bus.Book(t.Context(), e))
	}
}

// awaitTotals waits until the totals on NATS show that many of the jobs that events makes.
func awaitTotals(t testing.TB, bus *subjects.Bus, tenant string, jobs int64) {
	t.Helper()
	eventually(t, tenant+"'s totals are published", func() bool {
		totals, err := bus.Totals(t.Context(), tenant)
		return err == nil && totals.MonthlyTokens == 15*jobs && totals.MonthlyUSD == float64(jobs)/1000
	})
}

// busWithRawAccess also returns a way to put any bytes on the usage stream.
func busWithRawAccess(t *testing.T) (*subjects.Bus, func(data string)) {
	cfg, log := config.Default(), slog.New(slog.DiscardHandler)
	cfg.NATS.Listen = "off"
	server, err := embedded.Start(cfg.NATS, t.TempDir(), log)
	check(t, err)
	t.Cleanup(server.Close)
	bus, err := subjects.Connect(t.Context(), cfg, config.Roles{Recorder: true}, log, server.Option())
	check(t, err)
	t.Cleanup(bus.Close)
	conn, err := nats.Connect("", server.Option())
	check(t, err)
	t.Cleanup(conn.Close)
	js, err := jetstream.New(conn)
	check(t, err)
	stream, err := js.Stream(t.Context(), "SLUICE_USAGE")
	check(t, err)
	return bus, func(data string) {
		_, err := js.Publish(t.Context(), stream.CachedInfo().Config.Subjects[0], []byte(data))
		check(t, err)
	}
}

// beforeStatement calls itself ahead of each statement that bun sends.
type beforeStatement func(ctx context.Context, statement string)

func (f beforeStatement) BeforeQuery(ctx context.Context, e *bun.QueryEvent) context.Context {
	f(ctx, e.Query)
	return ctx
}

func (beforeStatement) AfterQuery(context.Context, *bun.QueryEvent) {}

func TestRecorder(t *testing.T) {
	onBothDatabases(t, map[string]func(*testing.T, database){
		"stopped in mid-write and restarted, it counts each job once": func(t *testing.T, d database) {
			bus, l := natstest.Bus(t), d.migrated(t)
			bookEach(t, bus, events("acme", 100))
			midWrite := make(chan struct{}, 1)
			stalling := d.open(t)
			stalling.writer = stalling.writer.WithQueryHook(beforeStatement(func(ctx context.Context, statement string) {
				if strings.HasPrefix(statement, "INSERT INTO usage_days") {
					midWrite <- struct{}{}
					<-ctx.Done()
				}
			}))
			first := startRecorder(t, bus, stalling)
			eventually(t, "it is in mid-write", func() bool { return len(midWrite) > 0 })
			first.stop()
			equal(t, "the requests after the stop", total(t, l).Requests, 0)

			startRecorder(t, bus, l)
			drained(t, bus)
			equal(t, "the requests", total(t, l).Requests, 100)
			equal(t, "those by hour", report(t, l, api.UsageQuery{From: time.Now().Add(-time.Hour), To: time.Now().Add(time.Hour)})[0].Requests, 100)
		},

		"after a death between commit and ack, it counts once and publishes totals": func(t *testing.T, d database) {
			bus, l, jobs := natstest.Bus(t, shortLease), d.migrated(t), events("acme", 100)
			bookEach(t, bus, jobs)
			consumer, err := bus.UsageConsumer(t.Context())
			check(t, err)
			var taken batch
			check(t, NewRecorder(bus, l, slog.New(slog.DiscardHandler), nil).gather(t.Context(), consumer, &taken))
			equal(t, "the rows that the dead one stored", insert(t, l, jobs...).inserted, len(taken.rows))

			r := startRecorder(t, bus, l)
			drained(t, bus)
			awaitTotals(t, bus, "acme", 100)
			equal(t, "the requests", total(t, l).Requests, 100)
			equal(t, "the new events", r.metric("events_total"), 0)
		},

		"a NUL blocks nothing": func(t *testing.T, d database) {
			bus, l, jobs := natstest.Bus(t), d.open(t), events("acme", 10)
			jobs[3].Feature, jobs[3].Model, jobs[3].ErrorCode = "a\x00b", "\xff\x00", "\x00"
			r := startRecorder(t, bus, l)
			check(t, bus.Book(t.Context(), jobs...))
			drained(t, bus)
			equal(t, "the requests", total(t, l).Requests, 10)
			equal(t, "the events counted", r.metric("events_total"), 10)
			equal(t, "the warnings", r.warnings(), 0)
		},

		"bad events are skipped and newer ones left": func(t *testing.T, d database) {
			bus, publish := busWithRawAccess(t)
			l := d.migrated(t)
			refuse(t, d, l, "job_acme_1")
			publish(`{"v":99,"job_id":"newer"}`)
			publish("not JSON\n" + `{"v":1,"job_id":"between","tenant":"other"}` + "\n" + `{"v":1}`)
			check(t, bus.Book(t.Context(), events("acme", 3)...))

			r := startRecorder(t, bus, l)
			awaitTotals(t, bus, "acme", 2)
			eventually(t, "only the newer message is left", func() bool { return backlog(t, bus) == 1 })
			equal(t, "the requests", total(t, l).Requests, 3)
			equal(t, "the events rejected", r.metric("rejected_total"), 3)
		},

		"two share the work, whatever is booked twice": func(t *testing.T, d database) {
			const tenants, jobsEach = totalsPerRound + 50, 4
			bus, l := natstest.Bus(t), d.open(t)
			first, second := startRecorder(t, bus, l), startRecorder(t, bus, d.open(t))
			for i := range 2 * tenants {
				check(t, bus.Book(t.Context(), events(fmt.Sprint(i%tenants), jobsEach)...))
			}
			drained(t, bus)
			for i := range tenants {
				awaitTotals(t, bus, fmt.Sprint(i), jobsEach)
			}
			eventually(t, "no totals are stale", func() bool { return len(stale(t, l)) == 0 })
			equal(t, "the requests", total(t, l).Requests, tenants*jobsEach)
			equal(t, "the events counted", first.metric("events_total")+second.metric("events_total"), tenants*jobsEach)
			equal(t, "the warnings", first.warnings()+second.warnings(), 0)
		},
	})
}

func TestUsageWaitsWhilePostgresIsAway(t *testing.T) {
	t.Parallel()
	server, bus, jobs := postgres.Start(t), natstest.Bus(t), events("acme", 150)
	server.Stop()
	l := database{url: server.URL()}.open(t)
	if l.Ping(t.Context()) == nil {
		t.Error("a stopped database answers")
	}
	away := func(r *runningRecorder) func() bool {
		return func() bool {
			return r.warnings() > 0 && r.metric("database_up") == 0 && r.metric("lag_seconds") > 0
		}
	}

	// A recorder that stops during the outage hands its batch back.
	bookEach(t, bus, jobs[:50])
	first := startRecorder(t, bus, l)
	eventually(t, "the first recorder waits", away(first))
	first.stop()

	second := startRecorder(t, bus, l)
	eventually(t, "the second waits", away(second))
	server.Start()
	awaitTotals(t, bus, "acme", 50)
	equal(t, "the requests so far", total(t, l).Requests, 50)

	server.Stop()
	bookEach(t, bus, jobs[50:])
	eventually(t, "it waits again", away(second))
	server.Start()
	drained(t, bus)
	awaitTotals(t, bus, "acme", 150)
	equal(t, "the requests", total(t, l).Requests, 150)
	equal(t, "the warnings", second.warnings(), 1)
	equal(t, "the gauges", []float64{second.metric("database_up"), second.metric("lag_seconds")}, []float64{1, 0})

	if insisting := (database{url: server.URL() + "?sslmode=require"}).open(t); insisting.Ping(t.Context()) == nil {
		t.Error("sslmode=require connected without TLS")
	}
}
