package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

type lane struct {
	subjects.Lane
	consumer string
	seats    []*seat
	// retries is set for a lane of jobs that a member of their pool has failed.
	retries bool
	// waiting has the messages that may be ready. reserved counts those for which a quota is taking a permit.
	waiting  arrivals
	reserved int
	// unreachable is set from a failed pull until there is news of the lane.
	unreachable bool
	// grewAt is when waiting last rose, and servedAt when a message was last pulled or finished.
	grewAt, servedAt time.Time
	// heldSince is set while the lane waits for its tenant's own limits.
	heldSince time.Time
	// taken are the messages that this worker has, and delayed counts those it has handed back with a delay.
	taken   map[uint64]struct{}
	delayed int
}

func (l *lane) free() int { return max(0, l.waiting.count-l.reserved) }

func (l *lane) recount() {
	for _, seat := range l.seats {
		seat.recount()
	}
}

// seatAt is nil if a reload has given the lane to other quotas.
func (l *lane) seatAt(quota string) *seat {
	for _, seat := range l.seats {
		if seat.quota == quota {
			return seat
		}
	}
	return nil
}
