// Package keeper does the work that no call does. It finishes work that takes two writes, in case a process died
// between them: it books ended jobs, queues jobs whose inputs are complete, and fires deadlines. All workers share
// that work. One at a time also runs the sweeps (sweeps.go), and repairs what a power cut has lost (repair.go).
// Every step is safe to repeat.
package keeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/keeper/batches"
	"github.com/sluice-llm/sluice/workers/internal/keeper/tier"
	"github.com/sluice-llm/sluice/workers/internal/keeper/webhooks"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// Queues says which queues cannot be served.
type Queues interface {
	// InUse reports whether any job is queued.
	InUse() bool
	// Blocked returns filters for the lanes whose jobs may have an Obstacle.
	Blocked(ctx context.Context) ([]subjects.Lane, error)
	// Obstacle is the event that a job meets, or nil. blocked is false if its lane is being served.
	Obstacle(queued subjects.Queued) (obstacle lifecycle.Event, blocked bool)
}

// Keeper is one worker's keeper.
type Keeper struct {
	node        *cluster.Node
	router      *routing.Router
	queues      Queues
	batches     *batches.Runner
	tierMetrics *tier.Metrics
	webhooks    *webhooks.Service
	reconnected chan struct{}
}

// New returns a Keeper.
func New(node *cluster.Node, router *routing.Router, queues Queues) *Keeper {
	events := webhooks.New(node)
	return &Keeper{
		node: node, router: router, queues: queues, batches: batches.NewRunner(node.Env, node.Warn, events.BatchEnded),
		webhooks: events, tierMetrics: tier.NewMetrics(node.Metrics.Registry), reconnected: make(chan struct{}, 1),
	}
}

// Run works until the worker stops accepting work.
func (k *Keeper) Run() {
	k.node.Bus.OnReconnect(func() { async.Notify(k.reconnected) })
	var duties sync.WaitGroup
	duties.Go(func() { k.node.Bus.FollowOutcomes(k.node.Accepting, k.afterOutcomes) })
	duties.Go(func() { k.node.Bus.FollowInputs(k.node.Accepting, k.afterInput) })
	duties.Go(func() { k.node.Bus.FollowTimers(k.node.Accepting, k.afterTimer) })
	duties.Go(k.lead)
	duties.Wait()
}

// leadLease bounds the lease that elects one keeper to run the sweeps. They are safe to run twice, so it can be short.
const leadLease = 6 * time.Second

// lead runs the sweeps whenever this worker has their lease.
func (k *Keeper) lead() {
	length := min(leadLease, k.node.Lease())
	var stop func()
	for ; k.node.Accepting.Err() == nil; async.Tick(k.node.Accepting, length/3) {
		leads, err := k.node.Bus.TakeLead(k.node.Accepting, k.node.ID, k.node.Clock.Now(), length)
		k.node.Warn("renew the keeper's lease", err)
		if leads && stop == nil {
			stop = k.startSweeps()
		} else if !leads && stop != nil {
			stop()
			stop = nil
		}
	}
	if stop != nil {
		stop()
		_, _ = k.node.Bus.TakeLead(k.node.Grace, k.node.ID, k.node.Clock.Now(), 0) // if this fails, the lease runs out by itself
	}
}

// afterOutcomes books ended jobs, gives batches their results, and stores webhooks' events. It also removes the queue message of a job that
// was cancelled or has expired.
func (k *Keeper) afterOutcomes(ctx context.Context, outcomes []*subjects.Outcome) error {
	events := make([]subjects.UsageEvent, len(outcomes))
	for i, outcome := range outcomes {
		events[i] = outcome.Event(&outcome.Label)
	}
	if err := errors.Join(k.node.Jobs.Book(ctx, events...), k.batches.Collect(ctx, outcomes)); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		err := k.node.Bus.ClearTimers(ctx, &outcome.Label)
		if err == nil && outcome.Outside {
			err = k.node.Bus.Withdraw(ctx, &outcome.Label)
		}
		if err != nil {
			return err
		}
	}
	if err := k.webhooks.JobsEnded(ctx, outcomes); err != nil {
		return err
	}
	for _, outcome := range outcomes {
		k.node.Jobs.Ended(&outcome.Label, &outcome.Ending)
	}
	return nil
}

// afterInput queues a job whose last input was stored by an edge that then died.
func (k *Keeper) afterInput(ctx context.Context, id string) error {
	record, err := k.node.Bus.Record(ctx, id, "")
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err == nil {
		_, err = k.node.Jobs.QueueIfComplete(ctx, record)
	}
	return err
}

func (k *Keeper) afterTimer(ctx context.Context, timer subjects.Timer) error {
	if _, err := k.node.Bus.Outcome(ctx, timer.Job, timer.Tenant); !errors.Is(err, subjects.ErrNotFound) {
		return err
	}
	record, err := k.node.Bus.Record(ctx, timer.Job, timer.Tenant)
	if errors.Is(err, subjects.ErrNotFound) && time.Since(timer.At) > k.node.Lease() {
		return nil // the process that admitted the job died before it stored the record
	} else if err != nil {
		return err
	}
	if timer.Kind == subjects.ExpiryTimer {
		return k.expire(ctx, record.Job)
	}
	return k.afterMaxWait(ctx, record, timer.At)
}

func (k *Keeper) afterMaxWait(ctx context.Context, record *subjects.Record, due time.Time) error {
	state, err := k.node.Bus.State(ctx, record.ID)
	if err != nil {
		return err
	}
	job, seq := state.Apply(record.Job), record.Seq
	if state.Revision != 0 {
		seq = state.Seq
	}
	// A job with no valid message is in the middle of a move, which sets a new timer.
	if ends := job.MaxWaitEnds(); state.Worker != "" || seq == 0 || ends.IsZero() || ends.After(due) {
		return nil
	}
	now := k.node.Clock.Now()
	waited := lifecycle.WaitedTooLong{ForOwnLimit: k.node.Jobs.Plans.WaitsFor(job.Tenant, now) != ""}
	if next := lifecycle.Next(&job, waited, k.node.Config().Retry, now); next.Action == lifecycle.Wait {
		return k.node.Bus.SetTimer(ctx, subjects.Timer{Job: job.ID, Tenant: job.Tenant, Kind: subjects.MaxWaitTimer, At: now.Add(next.Delay)})
	}
	queued, err := k.node.Bus.PeekJob(ctx, record.ID, seq)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil
	} else if err != nil {
		return err
	}
	return k.follow(ctx, queued, waited)
}
