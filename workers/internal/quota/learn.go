package quota

import (
	"cmp"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// streakGap is the quiet time after which a 429 counts as the first of its kind again.
	streakGap = 15 * time.Second
	slowdown  = 0.7
	leastPace = 0.02
	leastRPM  = 6
)

// Learned returns the limits that a reply names, over those learned before.
func Learned(before api.Limits, reply wire.RateLimits) api.Limits {
	return api.Limits{
		RPM: cmp.Or(reply.RPM, before.RPM), TPM: cmp.Or(reply.TPM, before.TPM),
		InputTPM: cmp.Or(reply.InputTPM, before.InputTPM), OutputTPM: cmp.Or(reply.OutputTPM, before.OutputTPM),
		RPD: cmp.Or(int(reply.RPD), before.RPD),
	}
}

// Shortfall is how much less the provider says remains than the buckets hold, as when another
// program uses the same key. Providers round, so a single request or a small part of a bucket is not counted.
func Shortfall(m *subjects.Meter, l api.Limits, reply wire.RateLimits, now time.Time) Cost {
	var short Cost
	capacity := Capacity(l)
	free := capacity.Plus(-1, spentAt(m, l, now))
	for i, remaining := range (Cost{reply.RemainingRequests, reply.RemainingTokens, reply.RemainingInput, reply.RemainingOutput}) {
		if remaining >= 0 && free[i]-remaining > max(1, capacity[i]/8) {
			short[i] = free[i] - remaining
		}
	}
	return short
}

// Streak counts the cool-downs that followed closely on one another, up to now.
func Streak(q *subjects.Quota, now time.Time) int {
	if now.Sub(q.CooldownUntil) > streakGap {
		return 0
	}
	return q.Throttles
}

// Throttle notes a 429. No permit starts for the wait, and the buckets start empty after it.
//
// One 429 alone may be jitter. If another follows soon, the limits are too high for now, and the
// pace drops. With no rate to lower, one is guessed from sentRPM, the rate that drew the 429.
// Calls that were already under way when the cool-down began do not count again.
func Throttle(sources limits.Sources, wait time.Duration, sentRPM float64, calledAt, now time.Time) {
	q := sources.State
	if !calledAt.Before(q.CooldownUntil) {
		q.Throttles = Streak(q, now) + 1
		q.Pace, q.GuessedRPM = limits.Pace(q, now), limits.Guess(q, now)
		switch {
		case limits.HasRate(sources.Stated()):
			if q.Throttles > 1 {
				q.Pace = max(leastPace, q.Pace*slowdown)
			}
		case q.GuessedRPM == 0 || q.Throttles == 1:
			q.GuessedRPM = max(limits.OpeningRPM, sentRPM*slowdown)
		default:
			q.GuessedRPM = max(leastRPM, q.GuessedRPM*slowdown)
		}
	}
	q.Heard, q.CooldownUntil = true, later(q.CooldownUntil, now.Add(wait))

	inForce := sources.InForce(now)
	spent, empty := spentAt(&q.Meter, inForce, q.CooldownUntil), Capacity(inForce).Plus(-1, Cost{Requests: 1})
	for i := range spent {
		spent[i] = max(spent[i], empty[i])
	}
	q.At, q.Spent, q.Last = later(q.At, q.CooldownUntil), spent.Amount(), spent.Amount()
}
