// Package workers takes jobs from the queue and sends them to providers. This package only wires the parts together:
//
//   - dispatch decides whose turn it is, and starts calls;
//   - call makes one attempt at one job;
//   - limiter grants the permits that keep calls inside a quota;
//   - health knows which providers are down;
//   - keeper books ended jobs, fires deadlines and runs batches.
package workers

import (
	"context"
	"sync"

	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/dispatch"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/keeper"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// Worker is the worker role of one process.
type Worker struct {
	role.Env
	node        *cluster.Node
	dispatchers *dispatch.Group
	listener    *subjects.Listener
	keeping     sync.WaitGroup
}

// signals gives each signal to the part that handles it.
type signals struct {
	*dispatch.Group
	*call.Runner
}

// Start sets a worker going. It runs until Stop.
func Start(env role.Env) (*Worker, error) {
	w := &Worker{Env: env, node: cluster.NewNode(env)}
	if err := w.start(); err != nil {
		w.node.End()
		return nil, err
	}
	return w, nil
}

func (w *Worker) start() error {
	router, err := routing.New(w.node)
	if err != nil {
		return err
	}
	tracker := health.New(w.node)
	calls := call.NewRunner(w.node, router, tracker)
	w.dispatchers = dispatch.NewGroup(w.node, router, tracker, calls)
	if err := w.node.Join(w.dispatchers.ControlsChanged, w.dispatchers.QuotaChanged); err != nil {
		return err
	}
	w.Jobs.FollowWorkers(w.node.Roster())
	if err := w.dispatchers.Prepare(); err != nil {
		return err
	}
	stopQuestions, err := w.Bus.OnQuestion(calls.Answer)
	if err != nil {
		return err
	}
	context.AfterFunc(w.node.Accepting, stopQuestions)
	w.listener, err = w.Bus.ListenAsWorker(w.node.ID, signals{w.dispatchers, calls})
	if err != nil {
		return err
	}
	w.dispatchers.Start()
	w.Metrics.Gauge("sluice_worker_calls", "Calls that this worker has open.", w.dispatchers.Capacity.Used)
	w.Metrics.Gauge("sluice_worker_max_calls", "Calls that this worker may have open.", w.dispatchers.Capacity.Limit)
	w.keeping.Go(keeper.New(w.node, router, w.dispatchers).Run)
	return nil
}

// Stop takes no more jobs, lets calls finish until the grace period ends, and hands back the rest.
func (w *Worker) Stop(grace context.Context) {
	w.listener.StopWork()
	w.node.BeginStop(grace, func() {})
	w.keeping.Wait()
	w.dispatchers.Wait()
	w.Bus.SendHeartbeat(subjects.Heartbeat{Worker: w.node.ID, Leaving: true})
	w.listener.Close()
	w.node.End()
}
