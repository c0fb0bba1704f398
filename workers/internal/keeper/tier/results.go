package tier

import (
	"context"
	"errors"
	"maps"
	"strconv"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/subjects"
)

// answerCopies is how many times a line is in memory while it grows and is translated.
const answerCopies = 4

// customID names a line by its job, its intent and its index. Anthropic allows 64 letters, digits and dashes.
func customID(intent *subjects.Intent, job string, index int) string {
	return job + intentMark(intent) + strconv.Itoa(index)
}

// intentMark has the random end of the intent's id.
func intentMark(intent *subjects.Intent) string { return "-" + intent.ID[len(intent.ID)-12:] + "-" }

func parseCustomID(intent *subjects.Intent, id string) (job string, index int, ours bool) {
	job, digits, marked := strings.Cut(id, intentMark(intent))
	index, err := strconv.Atoi(digits)
	return job, index, marked && err == nil && index >= 0
}

// reading passes a batch's results to its jobs.
type reading struct {
	*watch
	ctx    context.Context
	client *provider.Batches
	lines  []subjects.IntentLine
	seen   []bool
	// billed is by tenant, for those with a hard budget.
	billed map[string]subjects.Consumption
	// room is for the line that is being read.
	room     *memory.Claim
	settling *errgroup.Group
}

func (r *reading) newRoom() *memory.Claim {
	return r.node.Memory.Claim(memory.Receiving, r.lines[0].Tenant)
}

func (r *reading) Reserve(bytes int64) error { return r.room.Wait(r.ctx, answerCopies*bytes) }

func (r *reading) Take(line provider.BatchLine) error {
	job, index, ours := parseCustomID(r.intent, line.ID)
	if !ours || index >= len(r.lines) || r.lines[index].Job != job || r.seen[index] || line.Status == 0 {
		return r.ctx.Err()
	}
	r.seen[index] = true
	tenant := r.lines[index].Tenant
	if _, hard := r.intent.Budgets[tenant]; hard && line.Billed() {
		r.billed[tenant] = addUp(r.billed[tenant], r.usageOf(line))
	}
	if r.settled[index] {
		return r.ctx.Err()
	}
	room := r.room
	r.room = r.newRoom()
	r.settling.Go(func() error {
		defer room.Release()
		err := r.settle(r.ctx, r.client, r.lines[index], line)
		r.settled[index] = err == nil
		return err
	})
	return r.ctx.Err()
}

// readResults ends or moves every job of a batch that has ended.
func (w *watch) readResults(ctx context.Context, client *provider.Batches, remote provider.RemoteBatch) error {
	leave, err := enter(ctx, w.downloads)
	if err != nil {
		return err
	}
	defer leave()
	lines, err := w.node.Bus.IntentLines(ctx, w.intent.ID)
	if err != nil {
		return err
	}
	if len(w.settled) != len(lines) {
		w.settled = make([]bool, len(lines))
	}
	r := &reading{watch: w, client: client, lines: lines, seen: make([]bool, len(lines)), billed: map[string]subjects.Consumption{}}
	if len(lines) > 0 {
		r.room = r.newRoom()
		r.settling, r.ctx = errgroup.WithContext(ctx)
		r.settling.SetLimit(jobsAtOnce)
		err = client.Results(r.ctx, remote, r)
		r.room.Release()
		if failed := r.settling.Wait(); failed != nil {
			return failed
		} else if err != nil {
			return err
		}
	}
	w.count("read")
	maps.Copy(w.intent.Budgets, r.billed)
	return w.finish(ctx, client, r.seen)
}

// finish moves on the jobs whose lines were not seen. All that is then left is to delete the provider's copies.
func (w *watch) finish(ctx context.Context, client *provider.Batches, seen []bool) error {
	if err := w.moveRest(ctx, client, seen); err != nil {
		return err
	}
	w.intent.Step = subjects.Clearing
	return w.store(ctx)
}

func (w *watch) moveRest(ctx context.Context, client *provider.Batches, seen []bool) error {
	if !w.intent.HoldsJobs() {
		return nil
	}
	lines, err := w.node.Bus.IntentLines(ctx, w.intent.ID)
	if err != nil {
		return err
	}
	return eachLine(lines, seen, func(line subjects.IntentLine) error { return w.settle(ctx, client, line, provider.BatchLine{}) })
}

func eachLine(lines []subjects.IntentLine, skip []bool, do func(subjects.IntentLine) error) error {
	group, failed := errgroup.WithContext(context.Background())
	group.SetLimit(jobsAtOnce)
	for i := 0; i < len(lines) && failed.Err() == nil; i++ {
		if skip == nil || !skip[i] {
			group.Go(func() error { return do(lines[i]) })
		}
	}
	return group.Wait()
}

// settle gives one line to its job, as an event for the lifecycle. The zero line stands for one that did not run. If the
// job no longer waits for it, what the provider has billed is booked all the same.
func (w *watch) settle(ctx context.Context, client *provider.Batches, of subjects.IntentLine, line provider.BatchLine) error {
	if err := w.pace.Wait(ctx); err != nil {
		return err
	}
	for {
		j, waits, err := w.find(ctx, w.intent.ID, of)
		// A job that names no intent is back in its lane, or has lost its state. Only an answer can be of use to it.
		if err == nil && waits && (j.state.Intent != "" || line.Billed()) {
			err = w.apply(ctx, client, j, of, line)
		} else if err == nil && line.Billed() {
			err = w.chargeUnlessCounted(ctx, of, line)
		} else {
			w.mayReturn.Store(true) // another keeper may have put it back
		}
		if !errors.Is(err, subjects.ErrConflict) {
			return err
		}
	}
}

func (w *watch) apply(ctx context.Context, client *provider.Batches, j queuedJob, of subjects.IntentLine, line provider.BatchLine) error {
	result, err := w.resultOf(ctx, client, j, line)
	if errors.Is(err, subjects.ErrNotFound) { // its body has been erased or lost; if lost, the queue must end the job
		w.mayReturn.Store(true)
		return w.chargeUnlessCounted(ctx, of, line)
	} else if errors.Is(err, errPanicked) {
		return errors.Join(w.charge(ctx, of, line), w.carryOut(ctx, j, w.next(j, lifecycle.Panicked{})))
	} else if err != nil {
		return err
	} else if j.state.Intent == "" && result.Kind != provider.Answered { // an earlier reading may have counted this failure
		w.mayReturn.Store(true)
		return w.charge(ctx, of, line)
	}
	var event lifecycle.Event = lifecycle.Failed{}
	label := "failed"
	switch {
	case result.Kind == provider.Answered:
		event, label = lifecycle.Answered{}, "answered"
	case result.Kind == provider.Rejected:
		event = lifecycle.Rejected{Cause: result.Cause}
	case line.Status == 0 && !w.intent.CancelledAt.IsZero() && j.HasNext():
		event, label = lifecycle.WaitedTooLong{}, "unfinished"
	case line.Status == 0:
		label = "unfinished"
	}
	w.metrics.lines.WithLabelValues(w.intent.Provider(), label).Inc()
	next := w.next(j, event)
	if next.Action != lifecycle.End {
		if next.Action != lifecycle.Move {
			w.mayReturn.Store(true)
		}
		if err := w.charge(ctx, of, line); err != nil { // an answer that was of no use
			return err
		}
		next.Progress.Steps = withLine(j, result, w.intent)
		return w.carryOut(ctx, j, next)
	}
	counted, err := w.end(ctx, j, w.intent.ID, w.ending(j, result, w.intent), result.Body)
	if err != nil || counted {
		return err
	}
	return w.charge(ctx, of, line)
}

func (w *watch) resultOf(ctx context.Context, client *provider.Batches, j queuedJob, line provider.BatchLine) (provider.Result, error) {
	if line.Status == 0 {
		return client.Unfinished(), nil
	}
	room := w.node.Memory.Claim(memory.Sending, j.Tenant)
	defer room.Release()
	call, err := w.callOf(ctx, j.Job, room)
	if err != nil {
		return provider.Result{}, err
	}
	call.OnStored = func(ids []responses.ID) error {
		err = w.storeOwners(ctx, j, ids)
		return err
	}
	var result provider.Result
	panicked := w.contain(func() { result = client.Result(call, wire.Endpoint(w.intent.Route), line) })
	return result, errors.Join(err, panicked)
}
