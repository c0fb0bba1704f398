package jobs

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// Release queues a job if all its inputs are stored, and returns those that are missing.
// Any number of processes may call it at once or again: the job's state lets one message count.
func (d *Desk) Release(ctx context.Context, record *subjects.Record) ([]string, error) {
	outcome, err := d.bus.Outcome(ctx, record.ID, record.Tenant)
	ended := err == nil
	if ended && record.Erased { // an input was on its way
		return nil, d.bus.Erase(ctx, outcome)
	} else if !ended && !errors.Is(err, subjects.ErrNotFound) {
		return nil, err
	}
	missing, err := d.bus.MissingInputs(ctx, record.ID, record.Inputs)
	if err != nil || len(missing) > 0 {
		return missing, err
	}
	if ended {
		return missing, d.bus.Dequeue(ctx, record.Seq) // a release that was cut short has left its place
	}
	state, err := d.bus.State(ctx, record.ID)
	if err == nil && state.Seq == 0 && state.Leg == 0 {
		err = d.queueFilled(ctx, record, state)
	}
	if why, refused := errors.AsType[*api.Refusal](err); refused {
		_, err = d.End(ctx, record.Job, why)
	} else if err == nil {
		d.bus.AnnounceReady(record.ID)
		err = d.bus.Dequeue(ctx, record.Seq) // it has a real place now
	}
	return missing, err
}

func (d *Desk) queueFilled(ctx context.Context, record *subjects.Record, state subjects.State) error {
	job := record.Job
	body, err := d.filledBody(ctx, record)
	if err != nil {
		return err
	}
	if _, err := d.measure(&job, body); err != nil {
		return err
	}
	if state.Revision == 0 {
		if state, err = d.markReady(ctx, &job); err != nil {
			return err
		}
	}
	if state.Blob != "" {
		job.Payload = subjects.Payload{Blob: state.Blob}
	}
	if state.Leg > 0 {
		return nil
	}
	return d.Requeue(ctx, job, state)
}

func (d *Desk) markReady(ctx context.Context, job *subjects.Job) (subjects.State, error) {
	payload, now := job.Payload, time.Now().UTC()
	if err := d.bus.Stow(ctx, subjects.Owner{ID: job.ID}, &payload); err != nil {
		return subjects.State{}, err
	}
	state := subjects.State{Progress: subjects.Progress{QueuedAt: now}, ReadyAt: now, Blob: payload.Blob}
	err := d.bus.SwapState(ctx, job.ID, &state)
	if errors.Is(err, subjects.ErrConflict) {
		if state, err = d.bus.State(ctx, job.ID); err == nil && state.Blob != payload.Blob {
			err = d.bus.DeleteBlob(ctx, payload.Blob)
		}
	}
	return state, err
}

// Requeue publishes the message that a state without a Seq calls for, and notes its sequence.
// It is safe to repeat.
func (d *Desk) Requeue(ctx context.Context, job subjects.Job, state subjects.State) error {
	job.Progress = state.Progress
	if state.Seq != 0 {
		return nil
	}
	seq, err := d.bus.Enqueue(ctx, &job)
	if err == nil {
		err = d.TimeMaxWait(ctx, &job)
	}
	if err != nil {
		return err
	}
	state.Seq = seq
	// Whoever came first has named a message: a worker that took this one, or another repeat.
	if err := d.bus.SwapState(ctx, job.ID, &state); !errors.Is(err, subjects.ErrConflict) {
		return err
	}
	return nil
}

func (d *Desk) filledBody(ctx context.Context, record *subjects.Record) ([]byte, error) {
	template, err := d.bus.Unstow(ctx, record.Payload)
	if err != nil {
		return nil, err
	}
	texts, size := map[string]string{}, 0
	for _, name := range record.Inputs {
		text, err := d.bus.Input(ctx, record.ID, name)
		if err != nil {
			return nil, err
		}
		if texts[name], size = string(text), size+len(text); size > int(d.cfg.Jobs.MaxBody) {
			return nil, d.TooLarge()
		}
	}
	body, fits := fill(template, texts, int(d.cfg.Jobs.MaxBody))
	if !fits {
		return nil, d.TooLarge()
	}
	return body, nil
}

// Retry admits a job that ended without success as a new one, with the same prompt and inputs.
// The record must not be erased. An id makes it safe to repeat.
func (d *Desk) Retry(ctx context.Context, record *subjects.Record, id string) (*subjects.Record, error) {
	body, err := d.filledBody(ctx, record)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, api.WrongState.Refuse("the job never had all its inputs, so it cannot run again")
	} else if err != nil {
		return nil, err
	}
	return d.Admit(ctx, &Request{
		ID: id, Tenant: record.Tenant, Feature: record.Feature, Priority: d.RunsAt(record.Priority),
		Endpoint: record.Endpoint, Body: body, Query: record.Query, Header: record.Header,
		NoFallback: record.NoFallback, Metadata: record.Metadata, RetryOf: record.ID,
	})
}
