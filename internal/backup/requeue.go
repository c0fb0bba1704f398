package backup

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/metrics"
	"github.com/sluice-llm/sluice/subjects"
)

// requeueAll rebuilds the queue and the timers from the records, in the order of admission.
func requeueAll(ctx context.Context, cfg *config.Config, bus *subjects.Bus, log *slog.Logger) (count int, err error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	service, err := jobs.NewService(ctx, config.NewLive(cfg), bus, log, metrics.New(prometheus.NewRegistry(), cfg))
	if err != nil {
		return 0, err
	}
	err = bus.Unfinished(ctx, func(record *subjects.Record) error {
		err := subjects.ErrNotFound
		if !record.Erased {
			err = requeue(ctx, service, bus, record)
		}
		if errors.Is(err, subjects.ErrNotFound) { // it ended and lost its prompt while the backup was taken
			_, err = service.End(ctx, record.Job, lifecycle.ErrCancelled)
			return err
		} else if err != nil {
			return fmt.Errorf("queue %s again: %w", record.ID, err)
		}
		count++
		return nil
	})
	return count, err
}

// requeue starts a job over at its first target, since the queue message and worker in its saved state no longer
// exist. A job in a remote batch stays where it is, so that its line is not sent again.
func requeue(ctx context.Context, service *jobs.Service, bus *subjects.Bus, record *subjects.Record) error {
	state, err := bus.State(ctx, record.ID)
	if err == nil && record.Timed {
		err = bus.SetTimer(ctx, subjects.Timer{Job: record.ID, Tenant: record.Tenant, Kind: subjects.ExpiryTimer, At: record.ExpiresAt})
	}
	if err != nil {
		return err
	}
	state.Seq, state.Worker, state.NotBefore = 0, "", time.Time{}
	if state.Intent != "" {
		job, err := service.AsQueued(ctx, record, state)
		if err != nil {
			return err
		}
		return service.Requeue(ctx, job, state)
	}
	state.Progress = subjects.Progress{QueuedAt: record.QueuedAt, Steps: state.Apply(record.Job).Steps}
	if len(record.Inputs) == 0 {
		state.Blob = record.Blob
		return service.Requeue(ctx, record.Job, state)
	}
	if state.Revision != 0 {
		state.QueuedAt = state.ReadyAt
		if err := bus.SwapState(ctx, record.ID, &state); err != nil {
			return err
		}
	}
	_, err = service.QueueIfComplete(ctx, record)
	return err
}
