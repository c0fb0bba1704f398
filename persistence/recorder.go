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
	// stopGrace is how long the batch in hand may take once the recorder is told to stop.
	stopGrace = 2 * time.Second
)

// Recorder moves events from the usage stream into the ledger, and publishes the totals of the
// tenants that they touch. Any number may share a stream and a ledger.
type Recorder struct {
	bus    *subjects.Bus
	ledger *Ledger
	log    *slog.Logger

	// up says that the database answered last time, and that its schema has been checked since it
	// last did not.
	up atomic.Bool
	// inHandSince is when the oldest event not yet stored was booked, in Unix nanoseconds, or zero.
	inHandSince atomic.Int64
	// touched tells the publisher of totals that there is work.
	touched chan struct{}

	stored, unusable                    prometheus.Counter
	databaseAway, streamAway, badEvents warning
}

// NewRecorder makes a recorder, and registers its metrics if reg is not nil.
func NewRecorder(bus *subjects.Bus, l *Ledger, log *slog.Logger, reg prometheus.Registerer) *Recorder {
	r := &Recorder{bus: bus, ledger: l, log: log, touched: make(chan struct{}, 1)}
	for _, w := range []*warning{&r.databaseAway, &r.streamAway, &r.badEvents} {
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
	metrics.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "sluice_recorder_lag_seconds",
		Help: "Age of the oldest usage event that this recorder has taken and not yet stored.",
	}, func() float64 {
		if since := r.inHandSince.Load(); since != 0 {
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

// Run migrates the ledger and records until ctx ends. It outwaits a database or a NATS server that
// is away, so it fails only if a later version of Sluice has changed the schema.
func (r *Recorder) Run(ctx context.Context) error {
	group, running := errgroup.WithContext(ctx)
	group.Go(func() error { return r.record(running) })
	group.Go(func() error { return r.publishTotals(running) })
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
		if err != nil && ctx.Err() == nil {
			r.streamAway.say("cannot read the usage stream; trying again", "error", err)
			consumer = nil
			async.Sleep(ctx, retryDelay)
		}
	}
	return ctx.Err()
}

// store commits before it acks: a crash in between costs a redelivery, not an event.
func (r *Recorder) store(ctx context.Context, b *batch) error {
	defer r.inHandSince.Store(0)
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
		r.badEvents.say("the database refused a job's usage, which is skipped", "job", row.jobID, "error", row.reason)
	}
	b.ack()
	async.Notify(r.touched)
	return nil
}

// untilDatabaseAnswers tries step, which gets stepCtx, at least once and then until ctx ends.
// After any failure it checks the schema first, since the database may be a new or a newer one.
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
			r.databaseAway.over("the ledger's database is back")
			return nil
		}
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if errors.Is(err, errNewerSchema) {
			return err
		}
		// One failure may be no more than a connection that had gone stale.
		if failures > 0 {
			r.up.Store(false)
			r.databaseAway.say("cannot use the ledger's database; usage waits in NATS and calls go on", "error", err)
			async.Sleep(ctx, retryDelay)
		}
	}
}

// warning logs one kind of trouble at most once a minute.
type warning struct {
	log       *slog.Logger
	sometimes rate.Sometimes
	said      atomic.Bool
}

func (w *warning) say(message string, args ...any) {
	w.sometimes.Do(func() {
		w.said.Store(true)
		w.log.Warn(message, args...)
	})
}

// over logs the end of a trouble whose start was logged.
func (w *warning) over(message string) {
	if w.said.Swap(false) {
		w.log.Info(message)
	}
}
