package workers

import (
	"maps"
	"slices"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// signals routes what the worker hears to its dispatchers and calls.
type signals struct{ w *Worker }

func (s signals) Ring(lane subjects.Lane) {
	s.w.dispatcher(lane.Quota).lanes.ring(lane)
	s.w.stir()
}

func (s signals) Wake(lane subjects.Lane) { async.Notify(s.w.dispatcher(lane.Quota).woken) }

func (s signals) Offer(job *subjects.Job) {
	s.w.edges.heard(job.Edge)
	s.w.dispatcher(job.Current().Quota).consider(job)
}

func (s signals) Abort(id string, leg int) { s.w.calls.abort(id, leg) }

func (s signals) RunsCall(call string) bool { return s.w.calls.find(call) != nil }

// Poll catches up with the controls first, so an edge that has changed them knows that they hold.
func (s signals) Poll() {
	go func() {
		s.w.warn("read the controls", s.w.controls.Refresh(s.w.living))
		s.w.pulse()
	}()
}

func (s signals) Notice(notice subjects.Notice) {
	for _, id := range notice.Booked {
		if held := s.w.calls.findHeld(id); held != nil {
			async.Notify(held.booked)
		}
	}
	if held := s.w.calls.findHeld(notice.Call); held != nil {
		held.noteRead(notice.Read)
	}
}

func (w *Worker) controlsChanged() {
	for _, d := range w.allDispatchers() {
		d.lanes.review()
		async.Notify(d.woken)
	}
}

func (w *Worker) quotaChanged(name string, revision uint64, read func() (subjects.Quota, error)) {
	w.mu.Lock()
	d := w.dispatchers[name]
	w.mu.Unlock()
	if d != nil && d.gate.heard(revision, read) {
		d.wakeIfBlocked()
	}
}

// dispatcher returns the quota's dispatcher, and starts it if need be.
func (w *Worker) dispatcher(quota string) *dispatcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	d := w.dispatchers[quota]
	if d == nil {
		d = newDispatcher(w, quota)
		w.dispatchers[quota] = d
		if w.working.Err() == nil {
			w.background.Go(d.run)
		}
	}
	d.usedAt = w.clock.now()
	return d
}

func (w *Worker) allDispatchers() []*dispatcher {
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Collect(maps.Values(w.dispatchers))
}
