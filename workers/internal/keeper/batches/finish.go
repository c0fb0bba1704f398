package batches

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
	"github.com/sluice-llm/sluice/subjects"
)

// finish gives every line a result, and writes the results out in the order of the lines.
func (r *Runner) finish(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) error {
	if state.Ending != api.BatchCompleted {
		if err := r.endJobs(ctx, batch, state); err != nil {
			return err
		}
	}
	results, err := r.Bus.LineResults(ctx, batch.ID)
	if err != nil {
		return err
	}
	final := state
	final.Completed = 0
	for _, kind := range results {
		if kind == subjects.Output {
			final.Completed++
		}
	}
	final.Failed, final.EndedAt = batch.Lines()-final.Completed, time.Now().UTC()
	final.Usage = &api.BatchUsage{}
	files := output{Runner: r, batch: batch, results: results, usage: final.Usage, unstarted: stopReason(state.Ending).JobError()}
	if final.Completed > 0 {
		final.OutputFile, err = files.store(ctx, subjects.Output)
	}
	if final.Failed > 0 && err == nil {
		final.ErrorFile, err = files.store(ctx, subjects.Errors)
	}
	if err != nil {
		return err
	}
	_, err = r.Bus.UpdateBatchState(ctx, batch.ID, func(state *subjects.BatchState) bool {
		first := state.EndedAt.IsZero()
		*state = final
		return first
	})
	return err
}

func stopReason(ending api.BatchStatus) *api.Refusal {
	if ending == api.BatchCancelled {
		return api.LineCancelled.Refuse("the batch was cancelled before this line was finished")
	}
	return api.LineExpired.Refuse("the batch expired before this line was finished")
}

// endJobs ends the batch's unfinished jobs. It looks to the end of the part that was being started,
// since a step that was cut short has not noted how far it came.
func (r *Runner) endJobs(ctx context.Context, batch *subjects.Batch, state subjects.BatchState) error {
	results, err := r.Bus.LineResults(ctx, batch.ID)
	part, first := partAt(batch, state.Started)
	// The last go first, so that the queue does not start the jobs that are about to be ended.
	for index := first + part.Lines - 1; index >= 0 && err == nil; index-- {
		if results[index] == "" {
			err = r.endJob(ctx, batch.JobID(index), stopReason(state.Ending))
		}
	}
	return err
}

func (r *Runner) endJob(ctx context.Context, id string, why *api.Refusal) error {
	record, err := r.Bus.Record(ctx, id, "")
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	outcome, err := r.Jobs.End(ctx, record.Job, why)
	if err != nil {
		return err
	}
	return r.collect(ctx, outcome)
}

// output writes a batch's files.
type output struct {
	*Runner
	batch   *subjects.Batch
	results map[int]subjects.ResultKind
	// unstarted is the error of a line that never became a job.
	unstarted *api.JobError
	// usage grows as the answers are written.
	usage *api.BatchUsage
}

func (o output) store(ctx context.Context, kind subjects.ResultKind) (id string, err error) {
	life := o.Settings.Current().Batches.Retention
	if asked := o.batch.OutputExpiresAfter; asked != nil && asked.Seconds < int64(life.Seconds()) {
		life = time.Duration(asked.Seconds) * time.Second
	}
	file := &subjects.File{
		ID: subjects.DerivedID("file", o.batch.JobID(0), string(kind)), Tenant: o.batch.Tenant,
		Name: o.batch.ID + "_" + string(kind) + ".jsonl", Purpose: api.PurposeBatchOutput,
	}
	content, sink := io.Pipe()
	defer content.Close()
	go func() { sink.CloseWithError(o.write(ctx, sink, kind)) }()
	if file.Blob, file.Bytes, err = o.Bus.PutBlob(ctx, subjects.Owner{ID: file.ID}, content); err != nil {
		return "", err
	}
	file.CreatedAt = time.Now().UTC()
	file.ExpiresAt = file.CreatedAt.Add(life)
	return file.ID, o.Bus.CreateFile(ctx, file)
}

func (o output) write(ctx context.Context, to io.Writer, kind subjects.ResultKind) error {
	first := 0
	for _, part := range o.batch.Parts {
		if err := o.writePart(ctx, to, kind, part, first); err != nil {
			return err
		}
		first += part.Lines
	}
	return nil
}

func (o output) writePart(ctx context.Context, to io.Writer, kind subjects.ResultKind, part subjects.BatchPart, first int) (err error) {
	room := o.Memory.Claim(memory.Reading, o.batch.Tenant)
	defer room.Release()
	var lines []subjects.BatchLine
	for i := 0; i < part.Lines && err == nil; i++ {
		switch index := first + i; {
		case o.results[index] == kind:
			err = o.copyResult(ctx, to, kind, index)
		case o.results[index] == "" && kind == subjects.Errors:
			if lines == nil {
				lines, err = o.partLines(ctx, part, room)
			}
			if err == nil {
				err = o.writeUnstarted(to, index, lines[i].CustomID)
			}
		}
	}
	return err
}

func (o output) copyResult(ctx context.Context, to io.Writer, kind subjects.ResultKind, index int) error {
	result, err := o.Bus.OpenLineResult(ctx, o.batch.ID, kind, index)
	if err != nil {
		return err
	}
	room := o.Memory.Claim(memory.Receiving, o.batch.Tenant)
	defer room.Release()
	if err := room.Wait(ctx, result.Size); err != nil {
		return err
	}
	line, err := result.Bytes()
	if err != nil {
		return err
	}
	used := wire.UsageOf(wire.Endpoint(o.batch.Endpoint), rawjson.View(line).Get("response.body.usage"))
	o.usage.InputTokens += used.Input
	o.usage.InputDetails.CachedTokens += used.CacheRead
	o.usage.OutputTokens += used.Output
	o.usage.OutputDetails.ReasoningTokens += used.Reasoning
	o.usage.TotalTokens += used.Input + used.Output
	_, err = to.Write(line)
	return err
}

func (o output) writeUnstarted(to io.Writer, index int, customID string) error {
	text, err := encodeResult(newResult(o.batch.JobID(index), customID, o.unstarted))
	if err == nil {
		_, err = to.Write(text)
	}
	return err
}
