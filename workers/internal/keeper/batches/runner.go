// Package batches is the part of the keeper that runs batches. It makes jobs of a batch's lines, a
// part at a time, so that a large batch fills neither the queue nor memory; keeps each job's result;
// and at the end writes the results out as files. Every step is safe to repeat.
package batches

import (
	"cmp"
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// window is how many of a batch's jobs may be unfinished when its next part is started.
	window = 1000
	// maxSteps bounds how many batches are worked on at the same moment.
	maxSteps = 4
	// creationLimit is how long an edge may take between marking a batch as open and storing it.
	creationLimit = time.Hour
)

// Runner moves batches on.
type Runner struct {
	role.Env
	warn  func(step string, err error)
	ended func(context.Context, *subjects.Batch) error

	places   chan struct{}
	stepping sync.Map
	steps    sync.WaitGroup
	// cuts counts the calls of Recheck. repaired holds, for each open batch, that count at its last repair.
	cuts     atomic.Int64
	repaired sync.Map
	// fed has the time at which each feed last added a job.
	fed sync.Map
}

// NewRunner returns a Runner that reports to warn the steps that it will repeat. It passes each batch that has
// ended to ended, at least once.
func NewRunner(env role.Env, warn func(step string, err error), ended func(context.Context, *subjects.Batch) error) *Runner {
	return &Runner{Env: env, warn: warn, ended: ended, places: make(chan struct{}, maxSteps)}
}

// Advance starts a step for each open batch that has none under way, and reports whether any is open.
func (r *Runner) Advance(ctx context.Context) (found bool, err error) {
	for open, err := range r.Bus.OpenBatches(ctx) {
		if err != nil {
			return found, err
		}
		found = true
		if _, busy := r.stepping.LoadOrStore(open.ID, true); busy {
			continue
		}
		r.places <- struct{}{}
		r.steps.Go(func() {
			if err := r.step(ctx, open); ctx.Err() == nil {
				r.warn("move a batch on", err)
			}
			r.stepping.Delete(open.ID)
			<-r.places
		})
	}
	return found, nil
}

// Wait returns once no step is under way.
func (r *Runner) Wait() { r.steps.Wait() }

func (r *Runner) step(ctx context.Context, open subjects.OpenBatch) error {
	batch, err := r.Bus.Batch(ctx, open.ID, "")
	switch missing := errors.Is(err, subjects.ErrNotFound); {
	case missing && time.Since(open.Since) > creationLimit:
		return r.Bus.CloseBatch(ctx, &subjects.Batch{ID: open.ID})
	case missing:
		return nil
	case err != nil:
		return err
	}
	state, err := r.takeStock(ctx, batch)
	if err == nil && state.Ending == "" {
		return errors.Join(r.repairOnce(ctx, batch, state), r.startLines(ctx, batch, state))
	}
	r.repaired.Delete(batch.ID)
	if err == nil && state.EndedAt.IsZero() {
		err = r.finish(ctx, batch, state)
	}
	if err == nil {
		err = r.ended(ctx, batch)
	}
	if err != nil {
		return err
	}
	return r.Bus.CloseBatch(ctx, batch)
}

// takeStock brings a batch's counts up to date, and decides whether it ends.
func (r *Runner) takeStock(ctx context.Context, batch *subjects.Batch) (subjects.BatchState, error) {
	completed, err := r.Bus.CountResults(ctx, batch.ID, subjects.Output)
	if err != nil {
		return subjects.BatchState{}, err
	}
	failed, err := r.Bus.CountResults(ctx, batch.ID, subjects.Errors)
	if err != nil {
		return subjects.BatchState{}, err
	}
	return r.Bus.UpdateBatchState(ctx, batch.ID, func(state *subjects.BatchState) bool {
		before, now := *state, time.Now().UTC()
		state.Completed, state.Failed = max(state.Completed, completed), max(state.Failed, failed)
		switch {
		case state.Ending != "":
			return false
		case len(batch.Mistakes) > 0:
			state.Ending, state.EndedAt = api.BatchFailed, now
		case now.After(batch.ExpiresAt):
			state.Ending, state.FinalizingAt = api.BatchExpired, now
		case state.Completed+state.Failed >= batch.Lines():
			state.Ending, state.FinalizingAt = api.BatchCompleted, now
		}
		return *state != before
	})
}

// startLines makes jobs of the rest of one part, in order, for as long as the queue has room.
func (r *Runner) startLines(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) error {
	if state.Started == batch.Lines() || state.Started-state.Completed-state.Failed > window && !r.goesToBatchTier(ctx, batch, state) {
		return nil
	}
	part, first := partAt(batch, state.Started)
	room := r.Memory.Claim(memory.Reading, batch.Tenant)
	defer room.Release()
	lines, err := r.partLines(ctx, part, room)
	started := state.Started
	for err == nil && started < first+part.Lines {
		if err = r.startLine(ctx, batch, started, lines[started-first]); err == nil {
			started++
		}
	}
	_, failed := r.Bus.UpdateBatchState(ctx, batch.ID, func(state *subjects.BatchState) bool {
		further := started > state.Started
		state.Started = max(state.Started, started)
		return further
	})
	if errors.Is(err, errNoRoom) {
		return failed
	}
	return errors.Join(err, failed)
}

// partLines waits for room for a part and for a copy of its lines.
func (r *Runner) partLines(ctx context.Context, part subjects.BatchPart, room *memory.Claim) ([]subjects.BatchLine, error) {
	if err := room.WaitBriefly(ctx, 2*cmp.Or(part.Bytes, int64(r.Settings.Current().Jobs.MaxBody))); err != nil {
		return nil, err
	}
	return r.Bus.PartLines(ctx, part)
}

// partAt finds the part that a line is in, and the index of that part's first line.
func partAt(batch *subjects.Batch, index int) (part subjects.BatchPart, first int) {
	for _, part := range batch.Parts {
		if index < first+part.Lines {
			return part, first
		}
		first += part.Lines
	}
	return subjects.BatchPart{}, first
}

var errNoRoom = errors.New("the queue has no room")

func (r *Runner) startLine(ctx context.Context, batch *subjects.Batch, index int, line subjects.BatchLine) error {
	request := &jobs.Request{
		ID: batch.JobID(index), Tenant: line.Tenant, Feature: line.Feature, Priority: r.Settings.Current().RunsAt(batch.Priority).Name,
		Endpoint: batch.Endpoint, Body: line.Body, Header: batch.Header, NoFallback: batch.NoFallback,
		Line: &subjects.BatchPlace{Batch: batch.ID, Index: index, CustomID: line.CustomID}, WantedBy: batch.ExpiresAt,
	}
	record, err := r.Jobs.Admit(ctx, request)
	if err == nil {
		r.noteStarted(batch, index, &record.Job)
	}
	switch why, refused := errors.AsType[*api.Refusal](err); {
	case !refused:
		return err
	case why.Code == api.QueueFull || why.Code == api.TenantQueueFull:
		return errNoRoom
	default:
		return r.Jobs.Refuse(ctx, request, why)
	}
}
