// Package workers takes jobs from the queue and sends them to providers.
//
// A job's way through it: a quota's dispatcher takes a permit from the gate, asks the scheduler whose
// turn it is, and pulls from that lane (dispatcher.go). The call then checks that the job is still
// wanted, goes to the provider (call.go), and decides what follows (verdict.go). A courier takes the
// answer to the edge that holds the caller (held.go) or to storage (kept.go). Beside all that, the
// keeper does what no call does (keeper.go).
package workers

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/batches"
)

// handBackLimit is how long calls have to hand their jobs back once the grace period is over.
const handBackLimit = 3 * time.Second

// Worker is the worker role of one process.
type Worker struct {
	role.Env
	id        string
	startedAt time.Time
	providers map[string]*provider.Client
	controls  *subjects.ControlsWatch
	roster    *subjects.Roster
	listener  *subjects.Listener
	batches   *batches.Runner
	clock     serverClock
	edges     silentEdges
	// clearing holds the providers whose count of faults is being reset.
	clearing sync.Map
	calls    openCalls
	// busy counts the places taken of worker.max_calls.
	busy atomic.Int64
	// queueInUse is set if the last count found a message.
	queueInUse atomic.Bool
	// stirred asks the upkeep loop for a look at the queue soon.
	stirred chan struct{}
	warning rate.Sometimes

	// working ends when the worker stops taking jobs, calling when their grace period is over,
	// and living when they have had the time to hand back.
	working, calling, living context.Context
	stopWorking, stopLiving  context.CancelFunc
	stopCalling              context.CancelCauseFunc
	background               sync.WaitGroup

	mu          sync.Mutex
	dispatchers map[string]*dispatcher
}

// Start sets a worker going. It runs until Stop.
func Start(env role.Env) (*Worker, error) {
	w := &Worker{
		Env: env, id: subjects.NewID("worker"), startedAt: time.Now(),
		providers: map[string]*provider.Client{}, dispatchers: map[string]*dispatcher{},
		stirred: make(chan struct{}, 1), warning: rate.Sometimes{Interval: 10 * time.Second},
	}
	for name, settings := range env.Settings.Current().Providers {
		client, err := provider.New(name, settings, env.Settings.Current().Timeouts, int64(env.Settings.Current().Jobs.MaxBody))
		if err != nil {
			return nil, fmt.Errorf("provider %s: %w", name, err)
		}
		w.providers[name] = client
	}
	w.batches = batches.NewRunner(env, w.warn)
	w.living, w.stopLiving = context.WithCancel(context.Background())
	w.calling, w.stopCalling = context.WithCancelCause(w.living)
	w.working, w.stopWorking = context.WithCancel(w.living)
	if err := w.subscribe(); err != nil {
		w.stopLiving()
		return nil, err
	}
	w.Metrics.Gauge("sluice_worker_calls", "Calls that this worker has open.", func() int { return int(w.busy.Load()) })
	w.Metrics.Gauge("sluice_worker_max_calls", "Calls that this worker may have open.", func() int { return w.Settings.Current().Worker.MaxCalls })
	w.background.Go(w.upkeep)
	w.background.Go(w.keep)
	return w, nil
}

func (w *Worker) subscribe() (err error) {
	if w.controls, err = w.Bus.WatchControls(w.living, w.controlsChanged, w.quotaChanged); err != nil {
		return err
	}
	if w.roster, err = w.Bus.NewRoster(); err != nil {
		return err
	}
	context.AfterFunc(w.living, w.roster.Close)
	// The first count sets the clock, and finds the jobs that no offer may overtake.
	if _, err = w.count(); err != nil {
		return err
	}
	stopQuestions, err := w.Bus.OnQuestion(w.answer)
	if err != nil {
		return err
	}
	context.AfterFunc(w.working, stopQuestions)
	w.Bus.OnReconnect(w.stir)
	w.listener, err = w.Bus.ListenAsWorker(w.id, signals{w})
	return err
}

var errStopping = errors.New("the worker is stopping")

// Stop takes no more jobs, lets calls finish until the grace period ends, and hands back the rest.
func (w *Worker) Stop(grace context.Context) {
	w.listener.StopWork()
	w.mu.Lock()
	w.stopWorking()
	w.mu.Unlock()
	defer context.AfterFunc(grace, func() {
		w.stopCalling(errStopping)
		time.AfterFunc(handBackLimit, w.stopLiving)
	})()
	w.background.Wait()
	w.calls.wait()
	for _, d := range w.allDispatchers() {
		d.gate.flush()
	}
	w.Bus.SendHeartbeat(subjects.Heartbeat{Worker: w.id, Leaving: true})
	w.listener.Close()
	w.stopLiving()
}

// reserve takes one of the worker's places for a call.
func (w *Worker) reserve() bool {
	if w.busy.Add(1) > int64(w.Settings.Current().Worker.MaxCalls) {
		w.busy.Add(-1)
		return false
	}
	return true
}

func (w *Worker) unreserve() {
	if w.busy.Add(-1) >= int64(w.Settings.Current().Worker.MaxCalls)-1 {
		for _, d := range w.allDispatchers() {
			d.wakeIfBlocked()
		}
	}
}

// warn logs a failure that will be tried again, at a rate that an outage cannot turn into a flood.
func (w *Worker) warn(step string, err error) {
	if err != nil && w.living.Err() == nil && !errors.Is(err, context.Canceled) {
		w.warning.Do(func() { w.Log.Warn("a step failed and will be repeated", "step", step, "error", err) })
	}
}
