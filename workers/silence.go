package workers

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

var errEdgeDead = errors.New("the edge has been silent for a lease")

// silentEdges remembers since when an edge has not answered.
type silentEdges struct {
	mu    sync.Mutex
	since map[string]silence
}

type silence struct{ began, checked time.Time }

func (s silence) outlasts(lease time.Duration) bool { return s.checked.Sub(s.began) >= lease }

func (s *silentEdges) of(edge string) (known silence, silent bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	known, silent = s.since[edge]
	return known, silent
}

// heard ends an edge's silence. Else two short ones, with nothing asked in between, would count as one.
func (s *silentEdges) heard(edge string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, edge)
}

// missed notes a question that got no answer, and reports whether the edge has been silent for a lease.
func (s *silentEdges) missed(edge string, asked, now time.Time, lease time.Duration) (dead bool) {
	// A question times out within a third of a lease. If it took longer, it is this worker that stood still.
	if now.Sub(asked) > lease/2 {
		return false
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	known, silent := s.since[edge]
	if !silent {
		known.began = asked
		maps.DeleteFunc(s.since, func(_ string, old silence) bool { return asked.Sub(old.checked) > 10*lease })
	}
	if s.since == nil {
		s.since = map[string]silence{}
	}
	known.checked = now
	s.since[edge] = known
	return known.outlasts(lease)
}

// askEdge returns errEdgeDead once the edge has been silent for a lease. An edge that did not answer
// just now is not asked again for each of its jobs, since each would hold a permit until its time-out.
func (w *Worker) askEdge(edge string, frame *subjects.Frame) (subjects.Ruling, error) {
	lease, asked := w.Settings.Current().Jobs.Lease, time.Now()
	known, silent := w.edges.of(edge)
	if silent && frame.Kind == subjects.FrameCheck && asked.Sub(known.checked) <= lease/6 && w.Bus.Connected() {
		if known.outlasts(lease) {
			return subjects.Ruling{}, errEdgeDead
		}
		return subjects.Ruling{}, subjects.ErrUnavailable
	}
	ruling, err := w.Bus.AskEdge(w.living, edge, frame)
	if err == nil || !w.Bus.Connected() { // then the silence may be this worker's own
		w.edges.heard(edge)
	} else if w.edges.missed(edge, asked, time.Now(), lease) {
		err = errEdgeDead
	}
	return ruling, err
}
