package quota

import (
	"maps"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// Hold says how many slots a worker has, and frees those of workers whose lease has ended.
// The count is absolute, so a write that is repeated or lost does no lasting harm.
func Hold(m *subjects.Meter, worker string, count int, now time.Time, lease time.Duration) {
	maps.DeleteFunc(m.Slots, func(holder string, slots subjects.Slots) bool {
		return holder == worker || !slots.Until.After(now)
	})
	if count == 0 {
		return
	}
	if m.Slots == nil {
		m.Slots = map[string]subjects.Slots{}
	}
	m.Slots[worker] = subjects.Slots{Count: count, Until: now.Add(lease)}
}

// HeldByOthers counts the slots of all other workers.
func HeldByOthers(m *subjects.Meter, worker string, now time.Time) int {
	count := 0
	for holder, slots := range m.Slots {
		if holder != worker && slots.Until.After(now) {
			count += slots.Count
		}
	}
	return count
}

// Draft returns a copy of the state to change, and the time to change it at: a worker whose clock is
// behind works with the latest time that any worker has written.
func Draft(state subjects.Quota, now time.Time) (subjects.Quota, time.Time) {
	state.Clock = later(state.Clock, now)
	state.Meter, state.Shares = cloneMeter(state.Meter), maps.Clone(state.Shares)
	for priority, share := range state.Shares {
		state.Shares[priority] = new(cloneMeter(*share))
	}
	return state, state.Clock
}

func cloneMeter(m subjects.Meter) subjects.Meter {
	m.Hours, m.Slots = maps.Clone(m.Hours), maps.Clone(m.Slots)
	return m
}
