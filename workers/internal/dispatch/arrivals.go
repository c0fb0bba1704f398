package dispatch

import "time"

// arrivalStep is how precisely arrivals are timed. Messages that come closer together share an entry.
const arrivalStep = 10 * time.Millisecond

// arrivals counts a lane's waiting messages, and remembers when the worker heard of each. That gives the age of
// the lane's head without pulling it.
type arrivals struct {
	count int
	// bursts are in order of arrival.
	bursts []burst
}

type burst struct {
	at    time.Time
	count int
}

// resize adds messages that arrive now, or removes the oldest, until there are that many.
func (a *arrivals) resize(count int, now time.Time) {
	change, last := count-a.count, len(a.bursts)-1
	a.count = count
	if change > 0 && last >= 0 && now.Sub(a.bursts[last].at) < arrivalStep {
		a.bursts[last].count += change
	} else if change > 0 {
		a.bursts = append(a.bursts, burst{now, change})
	}
	for change < 0 {
		removed := min(-change, a.bursts[0].count)
		a.bursts[0].count -= removed
		change += removed
		if a.bursts[0].count == 0 {
			a.bursts = a.bursts[1:]
		}
	}
}

// oldest is when the first of the messages arrived. There must be one.
func (a *arrivals) oldest() time.Time { return a.bursts[0].at }

// before counts the messages that had arrived by then. next is when the one after them arrived, or zero.
func (a *arrivals) before(then time.Time) (count int, next time.Time) {
	for _, b := range a.bursts {
		if b.at.After(then) {
			return count, b.at
		}
		count += b.count
		if count >= maxPull { // more are not needed at once, and a long lane has many bursts
			break
		}
	}
	return count, time.Time{}
}

// postpone makes all arrivals later by that much, but no later than now.
func (a *arrivals) postpone(by time.Duration, now time.Time) {
	for i := range a.bursts {
		burst := &a.bursts[i]
		burst.at = burst.at.Add(min(by, now.Sub(burst.at)))
	}
}
