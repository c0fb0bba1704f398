package persistence

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"
	"golang.org/x/sync/errgroup"
	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	retryDelay = time.Second
	// stopGrace is how long the current batch may take to commit after the recorder is told to stop.
	stopGrace = 2 * time.Second
)

// Recorder moves events from the usage stream into the ledger, and publishes the totals of the
// tenants that they touch. Any number may share a stream and a ledger.
type Recorder struct {
	bus    *subjects.Bus
	ledger *Ledger
	log    *slog.Logger
	// retention is nil while all rows are kept. As a plain func, it would make Recorder incomparable, which the release is not.
	retention *func() time.Duration

	// up is set while the database answers and its schema has been checked. An outage clears it.
	up atomic.Bool
	// pendingSince is when the oldest event not yet stored was booked, in Unix nanoseconds, or zero.
	pendingSince atomic.Int64
	// totalsStale wakes publishTotals.
	totalsStale chan struct{}
	// cutoff is the hour before which rows are to be deleted, in Unix nanoseconds. cutoffMoved wakes applyRetention.
	cutoff      atomic.Int64
	cutoffMoved chan struct{}

	stored, unusable, deleted         prometheus.Counter
	databaseDown, natsDown, badEvents warning
}

// NewRecorder makes a recorder, and registers its metrics if reg is not nil.
func NewRecorder(bus *subjects.Bus, l *Ledger, log *slog.Logger, reg prometheus.Registerer) *Recorder {
	r := &Recorder{
		bus: bus, ledger: l, log: log, totalsStale: make(chan struct{}, 1), cutoffMoved: make(chan struct{}, 1),
	}
	for _, w := range []*warning{&r.databaseDown, &r.natsDown, &r.badEvents} {
		w.log, w.sometimes.Interval = log, time.Minute
	}

	metrics := promauto.With(reg)
	r.stored = metrics.NewCounter(prometheus.CounterOpts{
		Name: "sluice_recorder_events_total",
		Help: "Jobs that this recorder added to the ledger.",
	})
	r.unusable = metrics.NewCounter(prometheus.CounterOpts{
		Name: "sluice_recorder_rejected_total",
		Help: "Usage events that could not be read, or that the database refused, and were skipped.",
	})
	r.deleted = metrics.NewCounter(prometheus.CounterOpts{
		Name: "sluice_recorder_deleted_total",
		Help: "Records of jobs that this recorder deleted under usage.retention.",
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_recorder_lag_seconds",
		Help: "Age of the oldest usage event that this recorder has taken and not yet stored.",
	}, func() float64 {
		if since := r.pendingSince.Load(); since != 0 {
			return max(time.Since(time.Unix(0, since)).Seconds(), 0)
		}
		return 0
	})
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_recorder_database_up",
		Help: "1 if the ledger's database answered when last used, else 0.",
	}, func() float64 {
		if r.up.Load() {
			return 1
		}
		return 0
	})
	return r
}

// Run migrates the ledger and records until ctx ends. It retries through outages of the database and of NATS, so
// it fails only if a later version of Sluice has changed the schema.
func (r *Recorder) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.record(running) })
	group.Go(func() error { return r.publishTotals(running) })
	group.Go(func() error { return r.reseedBudgets(running) })
	group.Go(func() error { return r.applyRetention(running) })
	if err := group.Wait(); errors.Is(err, errNewerSchema) {
		return err
	}
	return nil
}

func (r *Recorder) record(ctx context.Context) error {
	var consumer jetstream.Consumer
	for ctx.Err() == nil {
		var b batch
		var err error
		if consumer == nil {
			consumer, err = r.bus.UsageConsumer(ctx)
		}
		if err == nil {
			err = r.gather(ctx, consumer, &b)
		}
		if err := r.store(ctx, &b); err != nil {
			return err
		}
		if !b.since.IsZero() {
			r.caughtUp(b.since)
		}
		if err != nil && ctx.Err() == nil {
			r.natsDown.warn("cannot read the usage stream; trying again", "error", err)
			consumer = nil
			async.Sleep(ctx, retryDelay)
		}
	}
	return ctx.Err()
}

// store commits before it acks: a crash in between costs a redelivery, not an event.
func (r *Recorder) store(ctx context.Context, b *batch) error {
	defer r.pendingSince.Store(0)
	if len(b.messages) == 0 {
		return nil
	}
	graceful, cancel := context.WithCancel(context.WithoutCancel(ctx))
	defer cancel()
	defer context.AfterFunc(ctx, func() { time.AfterFunc(stopGrace, cancel) })()

	var refused []refusal
	err := r.untilDatabaseAnswers(ctx, graceful, func(ctx context.Context) error {
		result, err := r.ledger.insert(ctx, b.rows)
		r.stored.Add(float64(result.inserted))
		refused = result.refused
		return err
	})
	if err != nil {
		b.handBack()
		return err
	}
	for _, row := range refused {
		r.unusable.Inc()
		r.badEvents.warn("the database refused a job's usage, which is skipped", "job", row.jobID, "error", row.reason)
	}
	b.ack()
	async.Notify(r.totalsStale)
	return nil
}

// untilDatabaseAnswers runs step with stepCtx, and retries until it succeeds or ctx ends. Each retry checks the
// schema first, since the database may have been replaced or upgraded.
func (r *Recorder) untilDatabaseAnswers(ctx, stepCtx context.Context, step func(context.Context) error) error {
	for failures := 0; ; failures++ {
		var err error
		if failures > 0 || !r.up.Load() {
			err = r.ledger.migrate(stepCtx)
		}
		if err == nil {
			err = step(stepCtx)
		}
		if err == nil {
			r.up.Store(true)
			r.databaseDown.resolved("the ledger's database is back")
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, errNewerSchema) {
			return err
		}
		// The first failure may be only a stale connection, so it is retried at once and not logged.
		if failures > 0 {
			r.up.Store(false)
			r.databaseDown.warn("cannot use the ledger's database; usage waits in NATS and calls go on", "error", err)
			async.Sleep(ctx, retryDelay)
		}
	}
}

// warning logs one kind of problem at most once a minute.
type warning struct {
	log       *slog.Logger
	sometimes rate.Sometimes
	logged    atomic.Bool
}

func (w *warning) warn(message string, args ...any) {
	w.sometimes.Do(func() {
		w.logged.Store(true)
		w.log.Warn(message, args...)
	})
}

// resolved logs that the problem is over, if its start was logged.
func (w *warning) resolved(message string) {
	if w.logged.Swap(false) {
		w.log.Info(message)
	}
}
