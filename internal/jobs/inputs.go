package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/subjects"
)

// QueueIfComplete queues a job if all its inputs are stored, and otherwise returns the missing ones. It is safe to repeat
// and to call from several processes, since the job's state names only one valid queue message.
func (s *Service) QueueIfComplete(ctx context.Context, record *subjects.Record) ([]string, error) {
	outcome, err := s.bus.Outcome(ctx, record.ID, record.Tenant)
	ended := err == nil
	if ended && record.Erased { // an input arrived after the job was erased
		return nil, s.bus.Erase(ctx, outcome)
	} else if !ended && !errors.Is(err, subjects.ErrNotFound) {
		return nil, err
	}
	missing, err := s.bus.MissingInputs(ctx, record.ID, record.Inputs)
	if err != nil || len(missing) > 0 {
		return missing, err
	}
	if ended {
		return missing, s.bus.ReleasePlace(ctx, record.ID, record.Seq) // an interrupted run may have left the placeholder
	}
	state, err := s.bus.State(ctx, record.ID)
	if err == nil && state.Seq == 0 && state.Leg == 0 {
		err = s.queueFilled(ctx, record, state)
	}
	if why, refused := errors.AsType[*api.Refusal](err); refused {
		_, err = s.End(ctx, record.Job, why)
	} else if err == nil {
		s.bus.AnnounceReady(record.ID)
		err = s.bus.ReleasePlace(ctx, record.ID, record.Seq) // the job is queued, so remove its placeholder
	}
	return missing, err
}

func (s *Service) queueFilled(ctx context.Context, record *subjects.Record, state subjects.State) error {
	job, room := record.Job, s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release()
	body, err := s.filledBody(ctx, record, room)
	if err != nil {
		return err
	}
	if err := s.setFilledBody(&job, body); err != nil {
		return err
	}
	if state.Revision == 0 {
		state, err = s.markReady(ctx, &job, body)
		if err != nil {
			return err
		}
	}
	if state.Blob != "" {
		job.Payload = subjects.Payload{Blob: state.Blob, BlobBytes: int64(len(body))}
	}
	if state.Leg > 0 {
		return nil
	}
	return s.Requeue(ctx, job, state)
}

// setFilledBody gives a job its body with the inputs in it. It notes the Ceiling here, since a worker reserves before it
// loads a large body.
func (s *Service) setFilledBody(job *subjects.Job, body []byte) error {
	_, err := setBody(s.settings.Current(), job, body)
	if err == nil && budget.IsHard(s.Plans.Of(job.Tenant).Budget) {
		job.Ceiling = budget.CeilingOf(job.Endpoint, body)
	}
	return err
}

// markReady writes a job's first state. Its inputs may have brought ids of stored state, which decide its route.
func (s *Service) markReady(ctx context.Context, job *subjects.Job, body []byte) (subjects.State, error) {
	targets, err := s.pin(ctx, s.settings.Current(), job, body, nil)
	if err != nil {
		return subjects.State{}, err
	}
	payload, now := job.Payload, time.Now().UTC()
	if err := s.bus.OffloadBody(ctx, subjects.Owner{ID: job.ID}, &payload); err != nil {
		return subjects.State{}, err
	}
	state := subjects.State{Progress: subjects.Progress{QueuedAt: now, Steps: job.Steps}, ReadyAt: now, Blob: payload.Blob}
	if !slices.Equal(targets, job.Targets) {
		state.Route = &subjects.Route{Targets: targets}
	}
	err = s.bus.SwapState(ctx, job.ID, &state)
	if errors.Is(err, subjects.ErrConflict) {
		state, err = s.bus.State(ctx, job.ID)
		if err == nil && state.Blob != payload.Blob {
			err = s.bus.DeleteBlob(ctx, payload.Blob)
		}
	}
	return state, err
}
