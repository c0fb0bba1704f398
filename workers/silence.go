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

// heard ends an edge's silence. Else two short ones, with nothing asked in between, would count as one.
func (s *silentEdges) heard(edge string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, edge)
}

// ask returns errEdgeDead once the edge has been silent for a lease. An edge that did not answer just
// now is not asked again for each of its jobs, since each would hold a permit until its time-out.
func (s *silentEdges) ask(w *Worker, edge string, frame *subjects.Frame) (subjects.Ruling, error) {
	lease, asked := w.Config.Jobs.Lease, time.Now()
	s.mu.Lock()
	known, silent := s.since[edge]
	s.mu.Unlock()
	ruling, err := subjects.Ruling{}, subjects.ErrUnavailable
	if !silent || frame.Kind != subjects.Check || asked.Sub(known.checked) > lease/6 {
		ruling, err = w.Bus.AskEdge(w.living, edge, frame)
		known.checked = time.Now()
	}
	if !silent && err == nil {
		return ruling, nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil || !w.Bus.Connected() { // then the silence may be this worker's own
		delete(s.since, edge)
		return ruling, err
	}
	if !silent {
		known.began = asked
		maps.DeleteFunc(s.since, func(_ string, old silence) bool { return asked.Sub(old.checked) > 10*lease })
	}
	if s.since == nil {
		s.since = map[string]silence{}
	}
	if s.since[edge] = known; known.checked.Sub(known.began) >= lease {
		err = errEdgeDead
	}
	return ruling, err
}
