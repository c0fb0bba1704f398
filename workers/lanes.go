package workers

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/fair"
)

// laneMemory is how long an empty lane's place in the schedule is remembered.
const laneMemory = 30 * time.Second

// lanes is what one worker knows of the lanes of one quota, and whose turn it is among them.
// The knowledge errs towards "something waits", which costs only an empty pull.
type lanes struct {
	w *Worker

	mu        sync.Mutex
	scheduler *fair.Scheduler[*lane]
	byName    map[subjects.Lane]*lane
	// waiting sums that of the active lanes.
	waiting int
	// aside has the lanes whose last pull failed, and when.
	aside map[*lane]time.Time
}

type lane struct {
	subjects.Lane
	consumer string
	rank     int
	turn     *fair.Lane[*lane]
	// waiting is how many messages may be ready, and counted its part of the sum.
	waiting, counted int
	// rungAt is when waiting last rose, and servedAt the last pull.
	rungAt, servedAt time.Time
	// taken are the messages that this worker has, and delayed counts those it will hand back later.
	taken   map[uint64]struct{}
	delayed int
}

func newLanes(w *Worker) *lanes {
	var weights []float64
	for _, priority := range w.Settings.Current().Priorities {
		weights = append(weights, priority.Weight)
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return &lanes{
		w: w, byName: map[subjects.Lane]*lane{}, aside: map[*lane]time.Time{},
		scheduler: fair.New[*lane](weights, w.Settings.Current().Scheduling == config.Strict, rng),
	}
}

// rank gives a priority that the configuration no longer has the place of the default one.
func (w *Worker) rank(priority string) int {
	rank, _ := w.Settings.Current().Rank(w.Settings.Current().RunsAt(priority).Name)
	return rank
}

func (ls *lanes) get(name subjects.Lane) *lane {
	l := ls.byName[name]
	if l == nil {
		l = &lane{Lane: name, consumer: name.Consumer(), rank: ls.w.rank(name.Priority), taken: map[uint64]struct{}{}}
		l.turn = ls.scheduler.NewLane(l.rank, l)
		ls.byName[name] = l
	}
	return l
}

func (ls *lanes) setWaiting(l *lane, waiting int) {
	delete(ls.aside, l)
	if waiting > l.waiting {
		l.rungAt = time.Now()
	}
	ls.waiting -= l.counted
	if l.waiting, l.counted = waiting, waiting; ls.w.controls.Current().Paused(l.Lane) {
		l.counted = 0
	}
	ls.waiting += l.counted
	ls.scheduler.SetActive(l.turn, l.counted > 0)
}

// ring notes that one more message is ready in a lane.
func (ls *lanes) ring(name subjects.Lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(name)
	ls.setWaiting(l, l.waiting+1)
}

// review applies a change of the pauses.
func (ls *lanes) review() {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byName {
		if l.waiting > 0 { // one that is only unreachable must not be taken for empty
			ls.setWaiting(l, l.waiting)
		}
	}
}

// correct takes in a count that was asked for at that time, less what other workers have.
// It reports whether anything waits.
func (ls *lanes) correct(counts map[subjects.Lane]int, asked time.Time) bool {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for name := range counts {
		ls.get(name)
	}
	for name, l := range ls.byName {
		count, queued := counts[name]
		ready := count - len(l.taken) - l.delayed
		switch {
		case l.rungAt.After(asked) || l.servedAt.After(asked):
		case ready > 0 || !queued || l.waiting == 0:
			ls.setWaiting(l, max(ready, 0))
		}
		if !queued && l.waiting+len(l.taken)+l.delayed == 0 && time.Since(l.servedAt) > laneMemory {
			delete(ls.byName, name)
		}
	}
	return ls.waiting > 0
}

// turn is a lane whose turn it is, and how things stood when it was chosen.
type turn struct {
	*lane
	at time.Time
	// ready is how many messages may wait in this lane, and all how many in all lanes.
	ready, all int
}

// next chooses among the priorities that are allowed.
func (ls *lanes) next(allowed func(rank int) bool) (turn, bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	next := ls.scheduler.Next(allowed)
	if next == nil {
		return turn{}, false
	}
	return turn{lane: next.Value, at: time.Now(), ready: next.Value.waiting, all: ls.waiting}, true
}

// pulled takes in the result of a pull that asked for that many messages.
func (ls *lanes) pulled(t turn, asked int, deliveries []*subjects.Delivery) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(t.Lane)
	waiting := l.waiting - len(deliveries)
	if len(deliveries) < asked {
		waiting = l.waiting - t.ready // all but those that rang since
	}
	for _, delivery := range deliveries {
		l.taken[delivery.Seq] = struct{}{}
	}
	if len(deliveries) > 0 {
		waiting = max(waiting, deliveries[len(deliveries)-1].Left)
	}
	l.servedAt = time.Now()
	ls.setWaiting(l, max(waiting, 0))
}

// unreachable sets a lane aside after a pull that failed, until it is counted, rung or retried.
func (ls *lanes) unreachable(name subjects.Lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(name)
	ls.waiting -= l.counted
	l.waiting, l.counted, l.servedAt = 0, 0, time.Now()
	ls.aside[l] = l.servedAt
	ls.scheduler.Interrupt(l.turn)
}

// retry brings back the lanes that were set aside before that time. A count would too, but the election
// that cut a lane off can hold up counts for much longer.
func (ls *lanes) retry(before time.Time) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for l, since := range ls.aside {
		if since.Before(before) {
			ls.setWaiting(l, 1)
		}
	}
}

// charge counts a job against its lane's turn.
func (ls *lanes) charge(name subjects.Lane, weight float64) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	ls.scheduler.Charge(ls.get(name).turn, weight)
}

// finished notes that the worker no longer has a message. If it is delayed, returned must follow.
func (ls *lanes) finished(name subjects.Lane, seq uint64, delayed bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(name)
	if delete(l.taken, seq); delayed {
		l.delayed++
	}
	l.servedAt = time.Now() // a count that is under way may still include the message
}

// returned notes that a message which was handed back is ready again. A nak rings no bell.
func (ls *lanes) returned(name subjects.Lane) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	l := ls.get(name)
	l.delayed--
	ls.setWaiting(l, l.waiting+1)
}

// overtaken counts the jobs that a new job would overtake by skipping the queue, and reports whether
// it may at all: not past its own tenant's, nor past a higher priority under strict scheduling.
func (ls *lanes) overtaken(name subjects.Lane) (count int, may bool) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	if l := ls.byName[name]; l != nil && l.waiting > 0 {
		return 0, false
	}
	if ls.waiting > 0 && ls.w.Settings.Current().Scheduling == config.Strict && ls.scheduler.ActiveAbove(ls.w.rank(name.Priority)) {
		return 0, false
	}
	return ls.waiting, true
}

func (ls *lanes) inUse() []subjects.LaneUse {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	var uses []subjects.LaneUse
	for name, l := range ls.byName {
		if len(l.taken)+l.delayed > 0 {
			uses = append(uses, subjects.LaneUse{Lane: name, Taken: slices.Collect(maps.Keys(l.taken)), Delayed: l.delayed})
		}
	}
	return uses
}
