package subjects

import (
	"maps"
	"strings"
	"time"
)

// A worker of the first release drops the fields that it does not know when it rewrites a quota, but it keeps every
// entry of Shares. So these times are stored there, under names that no priority can have.
const (
	resetMark  = ":reset"
	tenantMark = ":tenant:"
	// maxResting bounds the size of a quota's state.
	maxResting = 64
)

func (q *Quota) mark(name string) time.Time {
	if entry := q.Shares[name]; entry != nil {
		return entry.At
	}
	return time.Time{}
}

// LastReset returns the time of the latest reset that the state has taken in.
func (q *Quota) LastReset() time.Time { return q.mark(resetMark) }

// Reset fills the buckets, and ends the cool-down and the tenants' rests. Open calls and the day's requests stay counted.
func (q *Quota) Reset(at time.Time) {
	shares := map[string]*Meter{resetMark: {At: at}}
	for name, share := range q.Shares {
		if !strings.HasPrefix(name, ":") {
			shares[name] = &Meter{Hours: share.Hours, Slots: share.Slots}
		}
	}
	q.Meter, q.Shares = Meter{Hours: q.Hours, Slots: q.Slots}, shares
	q.CooldownUntil, q.Throttles, q.Pace, q.GuessedRPM = time.Time{}, 0, 0, 0
}

// RestsUntil returns the time before which a tenant may start no call that would put the quota in debt.
func (q *Quota) RestsUntil(tenant string) time.Time {
	if len(q.Shares) == 0 {
		return time.Time{}
	}
	return q.mark(tenantMark + tenant)
}

// Rest sets that time, and forgets the rests that are over.
func (q *Quota) Rest(tenant string, until time.Time) {
	shares, resting := map[string]*Meter{}, 0
	maps.Copy(shares, q.Shares)
	delete(shares, tenantMark+tenant)
	for name, entry := range shares {
		switch {
		case !strings.HasPrefix(name, tenantMark):
		case entry.At.After(q.Clock) && resting < maxResting-1:
			resting++
		default:
			delete(shares, name)
		}
	}
	if until.After(q.Clock) {
		shares[tenantMark+tenant] = &Meter{At: until}
	}
	q.Shares = shares
}
