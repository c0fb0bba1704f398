package dispatch

import (
	"cmp"
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// pull takes up to limit messages from the lane whose turn it is, and opens the lane if need be.
func (d *dispatcher) pull(t turn, limit int) []*subjects.Delivery {
	deliveries, err := d.puller.Pull(t.lane, limit)
	if errors.Is(err, subjects.ErrLaneClosed) && len(deliveries) == 0 {
		err = d.group.openLane(t.lane)
		if err == nil {
			deliveries, err = d.puller.Pull(t.lane, limit)
		}
	}
	d.node.Warn("pull from a lane", err)
	if err == nil || len(deliveries) > 0 {
		d.backlog.pulled(t, limit, deliveries)
		return deliveries
	}
	d.backlog.setAside(t.lane)
	// A count would bring the lane back too, but the election that cut it off can hold up counts for much longer.
	time.AfterFunc(cluster.RetryPause, func() {
		d.backlog.retry(t.lane)
		d.wake()
	})
	return nil
}

// openLane makes a lane's consumer. At jobs.max_lanes, it closes other lanes to make room.
func (g *Group) openLane(lane subjects.Lane) error {
	err := g.node.Bus.OpenLane(g.node.Accepting, lane)
	for tries := 0; errors.Is(err, subjects.ErrLanesTaken) && tries < 8; tries++ {
		err = g.closeSpareLanes()
		if err == nil {
			err = g.node.Bus.OpenLane(g.node.Accepting, lane)
		}
	}
	return err
}

// laneNeed is how much a lane needs its consumer.
type laneNeed struct {
	taken, waiting bool
	servedAt       time.Time
}

func (n laneNeed) level() int {
	level := 0
	if n.taken {
		level += 2
	}
	if n.waiting {
		level++
	}
	return level
}

// compare puts first a lane with no running jobs, then an empty one, then the one served last, whose next turn
// is furthest off.
func (n laneNeed) compare(other laneNeed) int {
	return cmp.Or(cmp.Compare(n.level(), other.level()), other.servedAt.Compare(n.servedAt))
}

// closeSpareLanes closes the lane that is needed least, and a few more if they are idle. As a last resort it
// closes one whose jobs are running, so that long calls cannot lock a tenant out. Their messages are then
// delivered a second time, and fail to claim their jobs.
func (g *Group) closeSpareLanes() error {
	consumers, err := g.node.Bus.LaneConsumers(g.node.Accepting)
	if err != nil {
		return err
	}
	needs := g.backlog.needs(consumers)
	for _, peer := range g.node.Peers() {
		for _, use := range peer.Lanes {
			needs[use.Consumer()] = laneNeed{taken: true}
		}
	}
	slices.SortFunc(consumers, func(a, b string) int { return needs[a].compare(needs[b]) })
	for i, consumer := range consumers[:min(len(consumers), 16)] {
		if i > 0 && needs[consumer].level() > 0 {
			break
		}
		if err := g.node.Bus.CloseLane(g.node.Accepting, consumer); err != nil {
			return err
		}
	}
	return nil
}

func (b *backlog) needs(consumers []string) map[string]laneNeed {
	needs := make(map[string]laneNeed, len(consumers))
	for _, consumer := range consumers {
		needs[consumer] = laneNeed{}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lanes {
		if _, open := needs[l.consumer]; open {
			needs[l.consumer] = laneNeed{taken: len(l.taken)+l.delayed > 0, waiting: slices.ContainsFunc(l.seats, func(s *seat) bool { return s.counted > 0 }), servedAt: l.servedAt}
		}
	}
	return needs
}
