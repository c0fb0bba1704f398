// Package jobs holds the steps that both the edge and the keeper perform on a job: admitting it, queuing it once
// its inputs are stored, cancelling or expiring it, and booking its usage.
package jobs

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/subjects"
)

// Service takes those steps for one process.
type Service struct {
	// running ends the look-ups of Prepare, which takes no context.
	running  context.Context
	settings *config.Live
	bus      *subjects.Bus
	log      *slog.Logger
	metrics  *metrics.Set

	// Memory bounds the bodies that the service loads from storage.
	Memory *memory.Budget

	Plans         *Plans
	Storage       *Storage
	occupancy     occupancy
	patternQuotas patternQuotas
	dropWarning   rate.Sometimes
	workers       atomic.Pointer[subjects.Roster]
}

// NewService returns a Service, which follows tenants' plans and totals until ctx ends.
func NewService(ctx context.Context, settings *config.Live, bus *subjects.Bus, log *slog.Logger, set *metrics.Set) (*Service, error) {
	plans, err := watchPlans(ctx, settings, bus)
	if err != nil {
		return nil, err
	}
	return &Service{running: ctx, settings: settings, bus: bus, log: log, metrics: set, Plans: plans, Storage: newStorage(settings, bus, plans), dropWarning: rate.Sometimes{Interval: time.Minute}}, nil
}

// FollowWorkers tells the service where to see which workers are live.
func (s *Service) FollowWorkers(roster *subjects.Roster) { s.workers.Store(roster) }

// BesideRelease reports whether a worker of the first release is live. Such a worker can translate fewer requests.
func (s *Service) BesideRelease() bool {
	roster := s.workers.Load()
	return roster != nil && roster.HasFirstRelease()
}

// Book sends usage events to the recorder. If their stream is full they are dropped, since the
// database must never hold up a call. If all of storage is full they are not, and the caller tries again.
func (s *Service) Book(ctx context.Context, events ...subjects.UsageEvent) error {
	for some := range slices.Chunk(events, subjects.EventsPerMessage) {
		if err := s.bus.Book(ctx, some...); errors.Is(err, subjects.ErrFull) && !errors.Is(err, subjects.ErrNoRoom) {
			s.metrics.UsageDropped.Add(float64(len(some)))
			s.dropWarning.Do(func() {
				s.log.Warn("the usage stream is full, so usage events are being dropped; check the recorder and its database")
			})
		} else if err != nil {
			return err
		}
	}
	return nil
}

// Ended counts a job's end in the metrics, and passes on a budget's refusal.
func (s *Service) Ended(job *subjects.Label, ending *subjects.Ending) {
	s.metrics.Outcomes.WithLabelValues(s.settings.Current().RunsAt(job.Priority).Name, string(ending.Status)).Inc()
	if ending.Error != nil && ending.Error.Code == api.OverBudget.Name {
		s.announceRefusal(job.Tenant)
	}
}
