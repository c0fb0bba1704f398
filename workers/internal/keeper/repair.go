package keeper

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// In a power cut each stream loses its own last writes, so a job can keep its record and lose its queue message, its
// timers or its outcome. Nothing announces that. So the keeper checks the jobs since the checkpoint whenever it takes
// the lead or NATS comes back. Work goes on meanwhile, and a job that lacks nothing is only read.

// repairRest is how many times as long as it has worked the check rests, so that it never slows the calls much.
const repairRest = 3

// repairLosses runs until ctx ends, and starts over after each reconnect.
func (k *Keeper) repairLosses(ctx context.Context) {
	for ctx.Err() == nil {
		round, cancel := context.WithCancel(ctx)
		var running sync.WaitGroup
		running.Go(func() {
			for ; round.Err() == nil; async.Sleep(round, time.Second) {
				err := k.repairAndWatch(round)
				if round.Err() == nil {
					k.node.Warn("look for jobs that a power cut has stranded", err)
				}
			}
		})
		select {
		case <-k.reconnected:
		case <-ctx.Done():
		}
		cancel()
		running.Wait()
	}
}

func (k *Keeper) repairAndWatch(ctx context.Context) error {
	k.batches.Recheck()
	checkpoint, err := k.node.Bus.Checkpoint(ctx)
	if err != nil {
		return err
	}
	var unsettled []string
	began := time.Now()
	// Older jobs are left to expireOld.
	err = k.node.Bus.JobsWritten(ctx, checkpoint, k.node.Clock.Now().Add(-k.node.Config().Jobs.ExpiresIn), func(ids []string) error {
		unsettled = append(unsettled, k.repairEach(ctx, ids)...)
		async.Sleep(ctx, repairRest*time.Since(began))
		began = time.Now()
		return ctx.Err()
	})
	if err != nil {
		return err
	}
	for len(unsettled) > 0 && async.Sleep(ctx, time.Second) {
		unsettled = k.repairEach(ctx, unsettled)
	}
	return k.advanceCheckpoint(ctx, checkpoint)
}

// repairEach returns the jobs that must be looked at again.
func (k *Keeper) repairEach(ctx context.Context, ids []string) []string {
	return slices.DeleteFunc(ids, func(id string) bool {
		settled, err := k.repair(ctx, id)
		if errors.Is(err, subjects.ErrNotFound) || errors.Is(err, subjects.ErrMalformed) || errors.Is(err, subjects.ErrNewerFormat) {
			return true
		} else if ctx.Err() == nil && !errors.Is(err, subjects.ErrConflict) {
			k.node.Warn("repair a job", err)
		}
		return settled && err == nil
	})
}

// repair gives an unfinished job what it lacks, and reports whether it is now sure to end.
func (k *Keeper) repair(ctx context.Context, id string) (settled bool, err error) {
	record, err := k.unfinished(ctx, id, "")
	if record == nil {
		return true, err
	} else if record.Erased { // it had ended, and cannot run again
		_, err = k.node.Jobs.End(ctx, record.Job, lifecycle.ErrCancelled)
		return true, err
	}
	state, err := k.node.Bus.State(ctx, id)
	if err != nil {
		return false, err
	}
	if len(record.Inputs) > 0 && state.Seq == 0 && state.Leg == 0 {
		_, err = k.node.Jobs.QueueIfComplete(ctx, record)
		settled = true
	} else {
		settled, err = k.repairMessage(ctx, record, state)
	}
	if errors.Is(err, subjects.ErrNotFound) {
		err = k.endWithoutPrompt(ctx, record)
	}
	if err != nil || !settled || !record.Timed {
		return settled, err
	}
	return k.repairTimers(ctx, record, state)
}

// unfinished returns a job's record, or nil if the job has ended or is gone. The record is read last, since the removal
// of an ended job takes it before the outcome.
func (k *Keeper) unfinished(ctx context.Context, id, tenant string) (*subjects.Record, error) {
	_, err := k.node.Bus.Outcome(ctx, id, tenant)
	if !errors.Is(err, subjects.ErrNotFound) {
		return nil, err
	}
	record, err := k.node.Bus.Record(ctx, id, tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, nil
	}
	return record, err
}

func (k *Keeper) endWithoutPrompt(ctx context.Context, record *subjects.Record) error {
	record, err := k.unfinished(ctx, record.ID, record.Tenant)
	if record != nil {
		_, err = k.node.Jobs.End(ctx, record.Job, api.Internal.Refuse("storage has lost the job's prompt"))
	}
	return err
}

// repairMessage queues a job again if its message is gone, and reports whether it had one.
func (k *Keeper) repairMessage(ctx context.Context, record *subjects.Record, state subjects.State) (had bool, err error) {
	if state.Revision == 0 {
		state = subjects.State{Progress: record.Progress, Seq: record.Seq, Blob: record.Blob}
	}
	if state.Seq != 0 {
		queued, err := k.node.Bus.PeekJob(ctx, record.ID, state.Seq)
		if err == nil && queued.Leg >= state.Leg {
			return true, nil
		} else if err != nil && !errors.Is(err, subjects.ErrNotFound) {
			return false, err
		}
	}
	// A worker that has outlived NATS may still finish its call. If it has died, asking fails.
	if state.Worker != "" {
		runs, err := k.node.Bus.RunsCall(ctx, state.Worker, state.Call)
		if runs || err != nil && !k.node.HasLeft(state.Worker) {
			return false, nil
		}
	}
	// A message is removed only after the job's outcome is stored, or after its state has changed, which fails the swap.
	record, err = k.unfinished(ctx, record.ID, record.Tenant)
	if record == nil {
		return false, err
	}
	job, err := k.node.Jobs.AsQueued(ctx, record, state)
	if why, refused := errors.AsType[*api.Refusal](err); refused {
		_, err = k.node.Jobs.End(ctx, record.Job, why)
		return false, err
	} else if err != nil {
		return false, err
	}
	if state.Seq != 0 { // otherwise it is in the middle of a move, which is safe to repeat
		state.Leg, state.Seq, state.Worker = state.Leg+1, 0, ""
		if err := k.node.Bus.SwapState(ctx, job.ID, &state); err != nil {
			return false, err
		}
		k.node.Log.Warn("queuing a job again, since storage has lost its queue message or its outcome", "job", job.ID)
	}
	return false, k.router.Requeue(ctx, job, state)
}

// repairTimers sets the timers that a job lacks, and fires those that are due.
func (k *Keeper) repairTimers(ctx context.Context, record *subjects.Record, state subjects.State) (settled bool, err error) {
	job := state.Apply(record.Job)
	timers := []subjects.Timer{{Job: job.ID, Tenant: job.Tenant, Kind: subjects.ExpiryTimer, At: job.ExpiresAt}}
	if waitsForTurn := state.Worker == "" && (len(record.Inputs) == 0 || state.Seq != 0); waitsForTurn && job.NeedsMaxWaitTimer() {
		timers = append(timers, subjects.Timer{Job: job.ID, Tenant: job.Tenant, Kind: subjects.MaxWaitTimer, At: job.MaxWaitEnds()})
	}
	anySet := false
	for _, timer := range timers {
		set := false
		if timer.At.After(time.Now()) {
			set, err = k.node.Bus.RestoreTimer(ctx, timer)
		} else {
			err = k.afterTimer(ctx, timer)
		}
		if err != nil {
			return false, err
		}
		anySet = anySet || set
	}
	if !anySet {
		return true, nil
	}
	// The job may have ended meanwhile. If it has moved, the next look mends its timer.
	record, err = k.unfinished(ctx, job.ID, job.Tenant)
	if record == nil && err == nil {
		return true, k.node.Bus.ClearTimers(ctx, &job.Label)
	}
	return false, err
}
