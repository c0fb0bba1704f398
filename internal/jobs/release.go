package jobs

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/budget"
	"github.com/sluice-llm/sluice/internal/config"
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

// AsQueued returns a job with the body that its queue message had. A job with inputs must have been released.
func (s *Service) AsQueued(ctx context.Context, record *subjects.Record, state subjects.State) (subjects.Job, error) {
	job := record.Job
	if len(record.Inputs) == 0 {
		return job, nil
	}
	room := s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release() // a large body is not returned, since it has a blob
	body, err := s.filledBody(ctx, record, room)
	if err == nil {
		err = s.setFilledBody(&job, body)
	}
	if state.Blob != "" {
		job.Payload = subjects.Payload{Blob: state.Blob, BlobBytes: int64(len(body))}
	}
	return job, err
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

// Requeue queues a job whose state has no queue message yet, and stores the message's sequence in the state. It is
// safe to repeat.
func (s *Service) Requeue(ctx context.Context, job subjects.Job, state subjects.State) error {
	job = state.Apply(job)
	if state.Seq != 0 {
		return nil
	}
	seq, err := s.bus.Enqueue(ctx, &job)
	if err == nil {
		err = s.TimeMaxWait(ctx, &job)
	}
	if err != nil {
		return err
	}
	state.Seq = seq
	// A conflict is fine: a worker that pulled this message, or another Requeue, has stored a sequence already.
	if err := s.bus.SwapState(ctx, job.ID, &state); !errors.Is(err, subjects.ErrConflict) {
		return err
	}
	return nil
}

// fillCopies is how many times the size of a template and its inputs is in memory while they are put together.
const fillCopies = 5

// filledBody loads a job's template and inputs, once room has grown to hold them, and puts them together.
func (s *Service) filledBody(ctx context.Context, record *subjects.Record, room *memory.Claim) ([]byte, error) {
	limit := int64(s.settings.Current().Jobs.MaxBody)
	if len(record.Inputs) == 0 {
		return s.loadBody(ctx, record, room)
	}
	content, err := s.bus.OpenBody(ctx, record.Payload)
	if err != nil {
		return nil, err
	}
	// The sizes are read first, so that the room is claimed in one step and nothing is held during the wait.
	var inputBytes int64
	for _, name := range record.Inputs {
		input, err := s.bus.OpenInput(ctx, record.ID, name)
		if err != nil {
			return nil, err
		}
		inputBytes += input.Size
	}
	if inputBytes > limit {
		return nil, TooLarge(s.settings.Current())
	}
	if err := room.WaitBriefly(ctx, fillCopies*(content.Size+inputBytes)); err != nil {
		return nil, err
	}
	template, err := content.Bytes()
	if err != nil {
		return nil, err
	}
	texts := map[string]string{}
	for _, name := range record.Inputs {
		text, err := s.bus.Input(ctx, record.ID, name)
		if err != nil {
			return nil, err
		}
		texts[name] = string(text)
	}
	body, fits := fill(template, texts, int(limit))
	if !fits {
		return nil, TooLarge(s.settings.Current())
	}
	return body, nil
}

// loadBody loads a job's body once room has grown to hold it and a copy.
func (s *Service) loadBody(ctx context.Context, record *subjects.Record, room *memory.Claim) ([]byte, error) {
	content, err := s.bus.OpenBody(ctx, record.Payload)
	if err == nil {
		err = room.WaitBriefly(ctx, 2*content.Size)
	}
	if err != nil {
		return nil, err
	}
	return content.Bytes()
}

// Retry admits a job that ended without success as a new one, with the same prompt and inputs.
// The record must not be erased. An id makes it safe to repeat.
func (s *Service) Retry(ctx context.Context, record *subjects.Record, id string) (*subjects.Record, error) {
	return s.RetryWithin(ctx, record, id, nil)
}

// RetryWithin is Retry for a key that may use only those models.
func (s *Service) RetryWithin(ctx context.Context, record *subjects.Record, id string, models *config.Scope) (*subjects.Record, error) {
	room := s.Memory.Claim(memory.Reading, record.Tenant)
	defer room.Release()
	body, err := s.filledBody(ctx, record, room)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, api.WrongState.Refuse("the job never had all its inputs, so it cannot run again")
	} else if err != nil {
		return nil, err
	}
	return s.Admit(ctx, &Request{
		ID: id, Tenant: record.Tenant, Feature: record.Feature, Priority: s.settings.Current().RunsAt(record.Priority).Name,
		Endpoint: record.Endpoint, Body: body, Query: record.Query, Header: record.Header, Models: models,
		NoFallback: record.NoFallback, Metadata: record.Metadata, RetryOf: record.ID, conversation: record.Conversation,
	})
}
