// Package fair decides whose turn it is, by start-time fair queuing on two levels: classes by
// weight, then the flows of a class equally. In Sluice a class is a priority, and a flow is a tenant.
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

// Scheduler orders flows that each carry a T.
type Scheduler[T any] struct {
	classes []class[T]
	strict  bool
	level
	active int
	rng    *rand.Rand
	// lost counts the calls of LoseTies.
	lost uint64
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
	// interrupted is set while it has work that cannot be reached. owed is the service that it has missed meanwhile.
	interrupted bool
	owed        float64
}

type class[T any] struct {
	tag
	weight float64
	level
	flows flowHeap[T]
}

// Flow is one competitor within a class.
type Flow[T any] struct {
	Value T
	tag
	class int
	// draw breaks the remaining ties, so that several schedulers do not all favour the same flows.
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

// NewFlow returns an idle flow. The Scheduler holds no reference to an idle flow.
func (s *Scheduler[T]) NewFlow(class int, value T) *Flow[T] {
	return &Flow[T]{Value: value, class: class, draw: s.rng.Uint64() >> 1, index: -1}
}

// SetActive says whether a flow has jobs that wait.
func (s *Scheduler[T]) SetActive(flow *Flow[T], active bool) {
	class := &s.classes[flow.class]
	switch {
	case active == (flow.index >= 0) && !flow.interrupted:
	case active:
		if len(class.flows) == 0 {
			s.join(&class.tag, s.active == 0)
		}
		class.join(&flow.tag, len(class.flows) == 0)
		heap.Push(&class.flows, flow)
		s.active++
	default:
		s.remove(flow)
		flow.rest()
		if len(class.flows) == 0 {
			class.rest()
		}
	}
}

// Interrupt makes a flow inactive whose jobs cannot be reached for now.
func (s *Scheduler[T]) Interrupt(flow *Flow[T]) {
	class := &s.classes[flow.class]
	s.remove(flow)
	class.interrupt(&flow.tag)
	if len(class.flows) == 0 {
		s.interrupt(&class.tag)
	}
}

// interrupt counts missed turns from now, not from when the competitor was last allowed one.
func (l *level) interrupt(t *tag) {
	if !t.interrupted {
		t.start, t.interrupted = max(t.start, l.now), true
	}
}

func (s *Scheduler[T]) remove(flow *Flow[T]) {
	if flow.index >= 0 {
		heap.Remove(&s.classes[flow.class].flows, flow.index)
		s.active--
	}
}

// rest forgets what is owed to a competitor that has run out of work.
func (t *tag) rest() { t.interrupted, t.owed = false, 0 }

// join starts a competitor at the virtual time, or where its last job ended if that is later.
// If it is alone, the virtual time jumps past every earlier job, so none of them counts against anyone.
func (l *level) join(t *tag, alone bool) {
	if alone {
		l.now = l.latest
	}
	if t.interrupted {
		t.owed += max(0, l.now-t.start)
	}
	t.start, t.fresh, t.interrupted = max(t.start, l.now), true, false
}

// ActiveAbove reports whether a class of higher priority has an active flow.
func (s *Scheduler[T]) ActiveAbove(class int) bool {
	for _, higher := range s.classes[:class] {
		if len(higher.flows) > 0 {
			return true
		}
	}
	return false
}

// Next returns the flow whose turn it is, among the classes that are allowed, or nil.
func (s *Scheduler[T]) Next(allowed func(class int) bool) *Flow[T] {
	return s.NextAmong(allowed, func(T) bool { return true })
}

// NextAmong is like Next, but skips the flows that are not ready. If strict, it returns nil rather than go on to a
// lower class.
func (s *Scheduler[T]) NextAmong(allowed func(class int) bool, ready func(T) bool) (next *Flow[T]) {
	for i := range s.classes {
		class := &s.classes[i]
		if len(class.flows) == 0 || !allowed(i) || next != nil && !class.before(s.classes[next.class].tag) {
			continue
		}
		first := class.flows.first(ready)
		if s.strict {
			return first
		}
		if first != nil {
			next = first
		}
	}
	return next
}

// LoseTies puts a flow behind all others that have the same tag. It costs the flow no service.
func (s *Scheduler[T]) LoseTies(flow *Flow[T]) {
	s.lost++
	flow.draw = 1<<63 + s.lost
	if flow.index >= 0 {
		heap.Fix(&s.classes[flow.class].flows, flow.index)
	}
}

// Extend adds to the cost of a job that is being served. It is no new turn, so the virtual time stands still.
func (s *Scheduler[T]) Extend(flow *Flow[T], cost float64) {
	class := &s.classes[flow.class]
	s.extend(&class.tag, cost/class.weight)
	class.extend(&flow.tag, cost)
	if flow.index >= 0 {
		heap.Fix(&class.flows, flow.index)
	}
}

func (l *level) extend(t *tag, length float64) {
	t.start += length
	l.latest = max(l.latest, t.start)
}

// Charge notes that a flow was served a job of that cost.
func (s *Scheduler[T]) Charge(flow *Flow[T], cost float64) {
	class := &s.classes[flow.class]
	s.serve(&class.tag, cost/class.weight)
	class.serve(&flow.tag, cost)
	if flow.index >= 0 {
		heap.Fix(&class.flows, flow.index)
	}
}

// RefundClass takes back from a flow's class what Charge counted for a job that was refused, so that the class's other
// flows do not pay for it. The flow itself stays charged.
func (s *Scheduler[T]) RefundClass(flow *Flow[T], cost float64) {
	class := &s.classes[flow.class]
	class.start = min(class.start, max(s.now, class.start-cost/class.weight))
}

// serve moves a tag on. A competitor that fell behind while it was not allowed starts from the virtual time,
// so it cannot catch up in a burst.
func (l *level) serve(t *tag, length float64) {
	l.now = max(l.now, t.start)
	repaid := min(t.owed, length/2)
	t.start, t.fresh, t.owed = l.now+length-repaid, false, t.owed-repaid
	l.latest = max(l.latest, t.start)
}

func (t tag) before(other tag) bool {
	return t.start < other.start || t.start == other.start && t.fresh && !other.fresh
}
