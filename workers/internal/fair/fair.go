// Package fair decides whose turn it is, by start-time fair queuing on two levels: classes by
// weight, then the lanes of a class equally.
//
// Each level keeps a virtual time, and each of its members a start tag. The lowest tag goes next,
// and serving a member moves its tag on by the job's cost over its weight. A member that becomes
// active starts at the virtual time, so idleness earns nothing and a newcomer waits for at most one
// turn. Over any stretch in which two members are both active, their service per unit of weight
// differs by at most one job of each; that is also why none starves.
//
// The exception is a member that was interrupted: it had work, but could not be served. It comes back
// like a newcomer, and then pays half for each job until it has made up the turns that it missed.
//
// A Scheduler has no clock and does no I/O, and is not safe for concurrent use.
package fair

import (
	"container/heap"
	"math/rand/v2"
)

// Scheduler orders lanes that each carry a T.
type Scheduler[T any] struct {
	classes []class[T]
	strict  bool
	level
	active int
	rng    *rand.Rand
}

// level is the virtual time of one set of competitors.
type level struct {
	now, latest float64
}

// tag is a competitor's place in its level.
type tag struct {
	start float64
	// fresh is set from activation until the first turn. It wins ties.
	fresh bool
	// interrupted is set while it is inactive against its will, and owed is the service that has cost it.
	interrupted bool
	owed        float64
}

type class[T any] struct {
	tag
	weight float64
	level
	lanes laneHeap[T]
}

// Lane is one line of jobs.
type Lane[T any] struct {
	Value T
	tag
	class int
	// draw breaks the remaining ties, so that several schedulers do not all favour the same lanes.
	draw  uint64
	index int
}

// New returns a Scheduler whose classes have these weights, highest priority first.
// If strict, a class is served only when all before it are idle.
func New[T any](weights []float64, strict bool, rng *rand.Rand) *Scheduler[T] {
	s := &Scheduler[T]{classes: make([]class[T], len(weights)), strict: strict, rng: rng}
	for i, weight := range weights {
		s.classes[i].weight = weight
	}
	return s
}

// NewLane returns an idle lane. The Scheduler holds no reference to an idle lane.
func (s *Scheduler[T]) NewLane(class int, value T) *Lane[T] {
	return &Lane[T]{Value: value, class: class, draw: s.rng.Uint64(), index: -1}
}

// SetActive says whether a lane has jobs that wait.
func (s *Scheduler[T]) SetActive(lane *Lane[T], active bool) {
	class := &s.classes[lane.class]
	switch {
	case active == (lane.index >= 0) && !lane.interrupted:
	case active:
		if len(class.lanes) == 0 {
			s.join(&class.tag, s.active == 0)
		}
		class.join(&lane.tag, len(class.lanes) == 0)
		heap.Push(&class.lanes, lane)
		s.active++
	default:
		s.remove(lane)
		if lane.rest(); len(class.lanes) == 0 {
			class.rest()
		}
	}
}

// Interrupt makes a lane inactive whose jobs cannot be reached for now.
func (s *Scheduler[T]) Interrupt(lane *Lane[T]) {
	class := &s.classes[lane.class]
	s.remove(lane)
	if class.interrupt(&lane.tag); len(class.lanes) == 0 {
		s.interrupt(&class.tag)
	}
}

// interrupt counts missed turns from now, not from when the competitor was last allowed one.
func (l *level) interrupt(t *tag) {
	if !t.interrupted {
		t.start, t.interrupted = max(t.start, l.now), true
	}
}

func (s *Scheduler[T]) remove(lane *Lane[T]) {
	if lane.index >= 0 {
		heap.Remove(&s.classes[lane.class].lanes, lane.index)
		s.active--
	}
}

// rest ends the claims of a competitor that has run out of work.
func (t *tag) rest() { t.interrupted, t.owed = false, 0 }

// join starts a competitor at the virtual time, or where its last job ended if that is later.
// When nobody competes, nobody's last job counts against it.
func (l *level) join(t *tag, alone bool) {
	if alone {
		l.now = l.latest
	}
	if t.interrupted {
		t.owed += max(0, l.now-t.start)
	}
	t.start, t.fresh, t.interrupted = max(t.start, l.now), true, false
}

// ActiveAbove reports whether a class of higher priority has an active lane.
func (s *Scheduler[T]) ActiveAbove(class int) bool {
	for _, higher := range s.classes[:class] {
		if len(higher.lanes) > 0 {
			return true
		}
	}
	return false
}

// Next returns the lane whose turn it is, among the classes that are allowed, or nil.
func (s *Scheduler[T]) Next(allowed func(class int) bool) *Lane[T] {
	var best *class[T]
	for i := range s.classes {
		class := &s.classes[i]
		if len(class.lanes) == 0 || !allowed(i) {
			continue
		}
		if s.strict {
			return class.lanes[0]
		}
		if best == nil || class.before(best.tag) {
			best = class
		}
	}
	if best == nil {
		return nil
	}
	return best.lanes[0]
}

// Charge notes that a lane was served a job of that cost.
func (s *Scheduler[T]) Charge(lane *Lane[T], cost float64) {
	class := &s.classes[lane.class]
	s.serve(&class.tag, cost/class.weight)
	class.serve(&lane.tag, cost)
	if lane.index >= 0 {
		heap.Fix(&class.lanes, lane.index)
	}
}

// serve also brings up a competitor that fell behind while it was not allowed, so it cannot catch up
// in a burst.
func (l *level) serve(t *tag, length float64) {
	l.now = max(l.now, t.start)
	repaid := min(t.owed, length/2)
	t.start, t.fresh, t.owed = l.now+length-repaid, false, t.owed-repaid
	l.latest = max(l.latest, t.start)
}

func (t tag) before(other tag) bool {
	return t.start < other.start || t.start == other.start && t.fresh && !other.fresh
}

type laneHeap[T any] []*Lane[T]

func (h laneHeap[T]) Len() int { return len(h) }

func (h laneHeap[T]) Less(i, j int) bool {
	if h[i].start == h[j].start && h[i].fresh == h[j].fresh {
		return h[i].draw < h[j].draw
	}
	return h[i].before(h[j].tag)
}

func (h laneHeap[T]) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].index, h[j].index = i, j
}

func (h *laneHeap[T]) Push(x any) {
	lane := x.(*Lane[T])
	lane.index = len(*h)
	*h = append(*h, lane)
}

func (h *laneHeap[T]) Pop() any {
	last := len(*h) - 1
	lane := (*h)[last]
	(*h)[last], *h = nil, (*h)[:last]
	lane.index = -1
	return lane
}
