package cluster

import (
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// ErrEdgeDead means that an edge has answered nothing for a lease.
var ErrEdgeDead = errors.New("the edge has been silent for a lease")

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

// heard ends an edge's silence, so that two short silences do not add up to a long one.
func (s *silentEdges) heard(edge string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.since, edge)
}

// missed notes a question that got no answer, and reports whether the edge has been silent for a lease.
func (s *silentEdges) missed(edge string, asked, now time.Time, lease time.Duration) (dead bool) {
	// A question times out within a third of a lease. If it took longer, this worker was the one that stalled.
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

// HeardFrom notes a sign of life from an edge.
func (n *Node) HeardFrom(edge string) { n.edges.heard(edge) }

// AskEdge sends a frame and returns the edge's reply, or ErrEdgeDead. An edge that has just failed to answer
// is not asked to check further jobs, since each check would hold a permit until it timed out.
func (n *Node) AskEdge(edge string, frame *subjects.Frame) (subjects.Ruling, error) {
	lease, asked := n.Lease(), time.Now()
	known, silent := n.edges.of(edge)
	if silent && frame.Kind == subjects.FrameCheck && asked.Sub(known.checked) <= lease/6 && n.Bus.Connected() {
		if known.outlasts(lease) {
			return subjects.Ruling{}, ErrEdgeDead
		}
		return subjects.Ruling{}, subjects.ErrUnavailable
	}
	ruling, err := n.Bus.AskEdge(n.Running, edge, frame)
	if err == nil || !n.Bus.Connected() { // a worker that is cut off cannot blame the edge
		n.edges.heard(edge)
		return ruling, err
	}
	dead := n.edges.missed(edge, asked, time.Now(), lease)
	if dead {
		return ruling, ErrEdgeDead
	}
	return ruling, err
}

// ReportBlocked tells a held job's edge what keeps the job from running, unless the job is to wait for that
// to pass. It reports whether it sent a frame. The edge then moves the job or ends it.
func (n *Node) ReportBlocked(job *subjects.Job, obstacle lifecycle.Event) bool {
	if obstacle == nil || n.Paused(job.Lane()) || lifecycle.Next(job, obstacle, n.Config().Retry, time.Now()).Action == lifecycle.Wait {
		return false
	}
	frame := &subjects.Frame{Kind: subjects.FrameBlocked, Job: job.ID, Leg: job.Leg}
	switch obstacle := obstacle.(type) {
	case lifecycle.EndpointDown:
		frame.Ending = &subjects.Ending{Error: obstacle.Why.JobError()}
	case lifecycle.TargetGone:
		frame.Ending = &subjects.Ending{Error: obstacle.Why.JobError()}
	}
	n.Warn("tell an edge that a job is blocked", n.Bus.SendFrame(job.Edge, frame))
	return true
}
