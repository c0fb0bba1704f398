package webhooks

import (
	"container/heap"
	"math/rand/v2"
	"slices"
	"time"
)

const (
	// retryLife is how long an event is tried.
	retryLife = 24 * time.Hour
	// quickRetries is how many times an event is tried again even if its receiver seems to be down.
	quickRetries = 3
	// probeGap bounds how long a receiver's return goes unnoticed.
	probeGap = 15 * time.Second
)

var backoff = [...]time.Duration{2 * time.Second, 5 * time.Second, 15 * time.Second, time.Minute, 5 * time.Minute, 30 * time.Minute, time.Hour}

// retry is an event whose last try has failed. It is small, since a million may wait. Its times are Unix nanoseconds.
type retry struct {
	seq           uint64
	storedAt, due int64
	// accepted is the schedule's count at the event's last failure.
	accepted uint32
	// tries counts its failures, and refusals those between which the receiver accepted other events.
	tries, refusals uint8
}

// schedule says when each of one webhook's failed events is tried again. It does no I/O.
//
// It tells two cases apart. If the receiver accepts other events, it refuses this one, which backs off alone. If it
// accepts none, it is down: after their quick retries its events are parked, and one at a time probes it. As soon as any
// event is accepted, all the parked ones are due.
type schedule struct {
	random   *rand.Rand
	accepted uint32
	timed    byDue
	// parked is in the order of accepted, so those that are due come first.
	parked    []retry
	nextProbe time.Time
}

func (s *schedule) len() int { return len(s.timed) + len(s.parked) }

// succeeded records that the receiver has accepted an event.
func (s *schedule) succeeded() { s.accepted++ }

// failed takes an event back after a try.
func (s *schedule) failed(r retry, now time.Time) {
	refused := r.tries == 0 || r.accepted != s.accepted
	r.accepted, r.tries = s.accepted, min(r.tries, quickRetries)+1
	if refused {
		r.refusals = min(r.refusals+1, uint8(len(backoff)))
	}
	switch {
	case r.tries <= quickRetries:
		s.delay(r, backoff[r.tries-1], now)
	case refused:
		s.delay(r, backoff[r.refusals-1], now)
	default:
		if len(s.parked) == 0 {
			s.nextProbe = now.Add(probeGap)
		}
		s.parked = append(s.parked, r)
	}
}

// delay adds up to a fifth, so that events which failed together do not return together.
func (s *schedule) delay(r retry, wait time.Duration, now time.Time) {
	r.due = now.Add(wait).UnixNano() + s.random.Int64N(int64(wait/5))
	heap.Push(&s.timed, r)
}

// take returns an event that is due, if there is one.
func (s *schedule) take(now time.Time) (r retry, due bool) {
	switch {
	case len(s.timed) > 0 && s.timed[0].due <= now.UnixNano():
		return heap.Pop(&s.timed).(retry), true
	case len(s.parked) == 0:
		return r, false
	case s.parked[0].accepted != s.accepted:
	case now.Before(s.nextProbe):
		return r, false
	default:
		// The probe is drawn by chance, so that a run of events which the receiver refuses cannot hide its return.
		drawn := s.random.IntN(len(s.parked))
		s.parked[0], s.parked[drawn] = s.parked[drawn], s.parked[0]
		s.nextProbe = now.Add(probeGap)
	}
	r, s.parked = s.parked[0], s.parked[1:]
	return r, true
}

// lastStoredBefore returns the highest sequence among the events stored before a time, or zero.
func (s *schedule) lastStoredBefore(t time.Time) (seq uint64) {
	before := t.UnixNano()
	for _, list := range [][]retry{s.timed, s.parked} {
		for _, r := range list {
			if r.storedAt < before {
				seq = max(seq, r.seq)
			}
		}
	}
	return seq
}

// forgetBefore drops the events before a sequence.
func (s *schedule) forgetBefore(seq uint64) {
	gone := func(r retry) bool { return r.seq < seq }
	s.timed, s.parked = slices.DeleteFunc(s.timed, gone), slices.DeleteFunc(s.parked, gone)
	heap.Init(&s.timed)
}

// byDue implements heap.Interface.
type byDue []retry

func (h byDue) Len() int           { return len(h) }
func (h byDue) Less(i, j int) bool { return h[i].due < h[j].due }
func (h byDue) Swap(i, j int)      { h[i], h[j] = h[j], h[i] }
func (h *byDue) Push(r any)        { *h = append(*h, r.(retry)) }

func (h *byDue) Pop() any {
	last := (*h)[len(*h)-1]
	*h = (*h)[:len(*h)-1]
	return last
}
