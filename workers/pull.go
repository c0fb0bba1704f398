package workers

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// pull takes up to limit messages from the lane whose turn it is, and opens the lane if need be.
func (d *dispatcher) pull(t turn, limit int) []*subjects.Delivery {
	deliveries, err := d.puller.Pull(t.Lane, limit)
	if errors.Is(err, subjects.ErrLaneClosed) && len(deliveries) == 0 {
		if err = d.w.openLane(t.Lane); err == nil {
			deliveries, err = d.puller.Pull(t.Lane, limit)
		}
	}
	if d.w.warn("pull from a lane", err); err != nil && len(deliveries) == 0 {
		d.lanes.unreachable(t.Lane)
	} else {
		d.lanes.pulled(t, limit, deliveries)
	}
	return deliveries
}

// openLane makes a lane's consumer. At the cap, the tenant whose turn it is takes another's.
func (w *Worker) openLane(lane subjects.Lane) error {
	err := w.Bus.OpenLane(w.working, lane)
	for tries := 0; errors.Is(err, subjects.ErrLanesTaken) && tries < 8; tries++ {
		if err = w.closeSpareLanes(); err == nil {
			err = w.Bus.OpenLane(w.working, lane)
		}
	}
	return err
}

// laneNeed is how much a lane would miss its consumer.
type laneNeed struct {
	taken, waiting bool
	servedAt       time.Time
}

// less prefers a lane with nothing taken, then an empty one, then the one served last, whose next
// turn is furthest off.
func (n laneNeed) less(other laneNeed) bool {
	if n.taken != other.taken {
		return other.taken
	}
	if n.waiting != other.waiting {
		return other.waiting
	}
	return n.servedAt.After(other.servedAt)
}

// closeSpareLanes closes the lane that is needed least, and with it a few more if they are idle.
// Closing one whose jobs are running is the last resort. It costs their messages a second delivery,
// which the check turns away, and it keeps long calls from locking a tenant out.
func (w *Worker) closeSpareLanes() error {
	consumers, err := w.Bus.LaneConsumers(w.working)
	if err != nil {
		return err
	}
	needs := make(map[string]laneNeed, len(consumers))
	for _, consumer := range consumers {
		needs[consumer] = laneNeed{}
	}
	for _, d := range w.allDispatchers() {
		d.lanes.noteNeeds(needs)
	}
	for _, pulse := range w.roster.Heartbeats() {
		for _, use := range pulse.Lanes {
			if pulse.Worker != w.id {
				needs[use.Consumer()] = laneNeed{taken: true}
			}
		}
	}
	slices.SortFunc(consumers, func(a, b string) int {
		if needs[a].less(needs[b]) {
			return -1
		} else if needs[b].less(needs[a]) {
			return 1
		}
		return 0
	})
	for i, consumer := range consumers[:min(len(consumers), 16)] {
		if need := needs[consumer]; i > 0 && (need.taken || need.waiting) {
			break
		}
		if err := w.Bus.CloseLane(w.working, consumer); err != nil {
			return err
		}
	}
	return nil
}

func (ls *lanes) noteNeeds(needs map[string]laneNeed) {
	ls.mu.Lock()
	defer ls.mu.Unlock()
	for _, l := range ls.byName {
		if _, open := needs[l.consumer]; open {
			needs[l.consumer] = laneNeed{taken: len(l.taken)+l.delayed > 0, waiting: l.counted > 0, servedAt: l.servedAt}
		}
	}
}
