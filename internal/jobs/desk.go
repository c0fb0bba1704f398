// Package jobs holds the steps in a job's life that both an edge and a worker's keeper take:
// admitting it, queuing it once its inputs are there, ending it from outside, and booking it.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/subjects"
)

// Desk takes those steps for one process.
type Desk struct {
	cfg     *config.Config
	bus     *subjects.Bus
	log     *slog.Logger
	metrics *metrics.Set

	Plans         *Plans
	occupancy     occupancy
	patternQuotas patternQuotas
	dropWarning   rate.Sometimes
}

// NewDesk returns a Desk, which follows tenants' plans and totals until ctx ends.
func NewDesk(ctx context.Context, cfg *config.Config, bus *subjects.Bus, log *slog.Logger, set *metrics.Set) (*Desk, error) {
	plans, err := watchPlans(ctx, cfg, bus)
	if err != nil {
		return nil, err
	}
	return &Desk{cfg: cfg, bus: bus, log: log, metrics: set, Plans: plans, dropWarning: rate.Sometimes{Interval: time.Minute}}, nil
}

// Book sends usage events to the recorder. If their stream is full they are dropped, since the
// database must never hold up a call.
func (d *Desk) Book(ctx context.Context, events ...subjects.UsageEvent) error {
	for some := range slices.Chunk(events, subjects.EventsPerMessage) {
		if err := d.bus.Book(ctx, some...); errors.Is(err, subjects.ErrFull) {
			d.metrics.UsageDropped.Add(float64(len(some)))
			d.dropWarning.Do(func() {
				d.log.Warn("the usage stream is full, so usage events are being dropped; check the recorder and its database")
			})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Ended counts a job's end in the metrics.
func (d *Desk) Ended(job *subjects.Label, ending *subjects.Ending) {
	d.metrics.Outcomes.WithLabelValues(d.RunsAt(job.Priority), string(ending.Status)).Inc()
}

// RunsAt is the priority that a job runs at: its own, or the default if that is gone.
func (d *Desk) RunsAt(priority string) string {
	if _, known := d.cfg.Rank(priority); known {
		return priority
	}
	return d.cfg.DefaultPriority
}
