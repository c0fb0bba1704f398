// Package quota is the arithmetic of a quota: when the next permit starts, and what it takes.
//
// Each rate is a token bucket. A permit is a reservation: it starts when every bucket can pay, and
// never before the permit granted ahead of it, so workers do not poll. At most three quarters of the
// burst is saved up; the rest is room for the small shifts in time between a permit and the
// provider's sight of its call. A job that costs more than a bucket holds starts when the bucket is
// full, and leaves it in debt, by a minute at most.
//
// The functions take the time as an argument and do no I/O.
package quota

import (
	"cmp"
	"maps"
	"math"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// lentShare of the burst may be taken beyond permits without a wait.
	lentShare = 0.125
	// A job larger than the bucket cannot leave that room, so it waits longer instead: by marginShare
	// of the time that it costs, at least leastMargin, and no more than the room would have been.
	marginShare = 0.025
	leastMargin = 20 * time.Millisecond
)

// spentAt is what the buckets lack at a time that is not before m.At.
func spentAt(m *subjects.Meter, l api.Limits, t time.Time) Cost {
	spent, elapsed := costOf(m.Spent), max(0, t.Sub(m.At).Seconds())
	for i, rate := range rates(l) {
		spent[i] = max(0, spent[i]-rate*elapsed)
		if rate == 0 {
			spent[i] = 0
		}
	}
	return spent
}

// Earliest returns the first time, from now on, at which a permit of that cost can start.
func Earliest(m *subjects.Meter, l api.Limits, cost Cost, now time.Time) time.Time {
	start, spent, capacity := now, costOf(m.Spent), Capacity(l)
	for i, rate := range rates(l) {
		if rate == 0 {
			continue
		}
		wait := seconds((spent[i] + min(cost[i], capacity[i]) - capacity[i]) / rate)
		if cost[i] > capacity[i] && wait > 0 {
			wait += max(leastMargin, seconds(min(marginShare*cost[i]/rate, (1-limits.SavedShare)*l.BurstSeconds)))
		}
		start = later(start, m.At.Add(max(0, wait)))
	}
	if l.RPD > 0 {
		if used, relief := limits.Daily(m, now); used >= l.RPD {
			start = later(start, relief)
		}
	}
	return start
}

// Take charges a permit that starts at a time which Earliest allows.
func Take(m *subjects.Meter, l api.Limits, cost Cost, start time.Time) {
	m.Spent, m.Last = spentAt(m, l, start).Plus(1, cost).Amount(), cost.Amount()
	m.At = later(m.At, start)
	countRequests(m, l, cost, start)
}

func countRequests(m *subjects.Meter, l api.Limits, cost Cost, t time.Time) {
	maps.DeleteFunc(m.Hours, func(hour int64, _ int) bool { return !limits.Counts(hour, t) })
	if l.RPD == 0 || cost[Requests] == 0 {
		return
	}
	if m.Hours == nil {
		m.Hours = map[int64]int{}
	}
	hour := t.Unix() / 3600
	m.Hours[hour] = max(0, m.Hours[hour]+int(math.Round(cost[Requests])))
}

// Refund gives back a part of the permit that started then. It cannot undo a later permit.
func Refund(m *subjects.Meter, l api.Limits, cost Cost, start time.Time) {
	spent, floor := costOf(m.Spent), costOf(m.Last)
	for i := range spent {
		if start.Equal(m.At) {
			floor[i] = max(0, floor[i]-cost[i])
		}
		spent[i] = max(spent[i]-cost[i], min(floor[i], spent[i]))
	}
	m.Spent, m.Last = spent.Amount(), floor.Amount()
	countRequests(m, l, Cost{}.Plus(-1, cost), start)
}

// Correct charges, or for a negative amount credits, what the provider has just counted differently.
func Correct(m *subjects.Meter, l api.Limits, amount Cost, now time.Time) {
	if now.After(m.At) {
		Take(m, l, Cost{}, now)
	}
	spent, floor := costOf(m.Spent), costOf(m.Last)
	for i := range spent {
		spent[i] += amount[i]
		if m.At.After(now) {
			spent[i] = max(spent[i], floor[i])
		}
		spent[i] = max(spent[i], 0)
	}
	m.Spent = spent.Amount()
}

// Resize changes a permit that was taken before its job was known to that job's cost, and returns
// when the job may start. A little more is lent, so that such a job need not queue a second time
// behind the permits that other workers have reserved since.
func Resize(m *subjects.Meter, l api.Limits, taken, cost Cost, start, now time.Time) time.Time {
	l.RPD = 0 // the request itself stays counted
	var extra, surplus Cost
	for i, rate := range rates(l) {
		if rate > 0 {
			extra[i], surplus[i] = max(0, cost[i]-taken[i]), max(0, taken[i]-cost[i])
		}
	}
	if now.After(m.LentUntil) {
		m.Lent = subjects.Amount{}
	}
	lent := costOf(m.Lent).Plus(1, extra)
	if !(Cost{}).Plus(lentShare*l.BurstSeconds, rates(l)).Covers(lent, l) {
		Refund(m, l, taken, start)
		start = Earliest(m, l, cost, now)
		Take(m, l, cost, start)
		return start
	}
	Refund(m, l, surplus, start)
	if extra != (Cost{}) {
		Correct(m, l, extra, now)
		m.Lent, m.LentUntil = lent.Amount(), Earliest(m, l, Cost{}, now)
	}
	return start
}

// Room counts the permits of that cost that could start right now, apart from slots.
func Room(m *subjects.Meter, l api.Limits, cost Cost, now time.Time) float64 {
	if Earliest(m, l, cost, now).After(now) {
		return 0
	}
	room, free := math.Inf(1), Capacity(l).Plus(-1, spentAt(m, l, now))
	for i, rate := range rates(l) {
		if rate > 0 && cost[i] > 0 {
			room = min(room, max(1, free[i]/cost[i]))
		}
	}
	if l.RPD > 0 {
		used, _ := limits.Daily(m, now)
		room = min(room, float64(l.RPD-used))
	}
	return room
}

// Weight is the seconds of the quota's tightest rate that a job uses up. With no rate, all jobs
// weigh the same.
func Weight(l api.Limits, cost Cost) float64 {
	var weight float64
	for i, rate := range rates(l) {
		if rate > 0 {
			weight = max(weight, cost[i]/rate)
		}
	}
	return cmp.Or(weight, 1.0/60/float64(max(1, l.Concurrency)))
}

// seconds rounds up, so that no permit starts early, and stays far from overflow.
func seconds(s float64) time.Duration {
	const tenYears = 10 * 365 * 24 * 3600
	return time.Duration(math.Ceil(max(-tenYears, min(s, tenYears)) * float64(time.Second)))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
