package limiter

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// A large call costs more tokens than a bucket holds, so every other call waits for it: until it is paid off, or
// until the provider refuses it. To keep one tenant from doing that all the time, a tenant rests after a large call
// that was refused, and after one that took a whole minute. It rests for as long as it held the quota. Meanwhile its
// large calls wait, if other tenants use the quota.

const (
	// shortestRest keeps calls that are refused at once from following one another without a gap.
	shortestRest = 250 * time.Millisecond
	// tenantMemory is how long a tenant counts as using the quota after its last job.
	tenantMemory = 5 * time.Minute
	// longestPutOff is how far beyond the burst Resize may put off a permit's start.
	longestPutOff = 2 * time.Second
)

// ErrInDebt means that another call has put the quota in debt since the permit was granted. The job must go back to
// its queue: a permit that waited behind the debt would keep its place even if that call were refunded.
var ErrInDebt = errors.New("the quota is in debt")

// isBehindDebt reports whether a start is further off than waiting for a full bucket explains.
func (d *draft) isBehindDebt(start time.Time) bool {
	return limits.HasTokenRate(d.limits) && start.Sub(d.now).Seconds() > d.limits.BurstSeconds+longestPutOff.Seconds()
}

// lastTenants remembers the last two tenants that had a job, the later one first.
type lastTenants [2]struct {
	name string
	at   time.Time
}

func (t *lastTenants) add(name string, now time.Time) {
	if t[0].name != name {
		t[1] = t[0]
	}
	t[0].name, t[0].at = name, now
}

func (t *lastTenants) hasOther(name string, now time.Time) bool {
	other := t[0]
	if other.name == name {
		other = t[1]
	}
	return now.Sub(other.at) < tenantMemory
}

// RestLeft says how long a job of that cost must wait because its tenant rests, by the state as last seen.
func (l *Limiter) RestLeft(job *subjects.Job, cost quota.Cost) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	now, inForce := l.view()
	if !cost.Large(inForce) || !l.tenants.hasOther(job.Tenant, now) {
		return 0
	}
	return max(0, l.state.RestsUntil(job.Tenant).Sub(now))
}

// IsOwnFault reports whether a 429 is more likely due to the job's size than to the quota's use. Then only that job
// should wait. asked is the provider's Retry-After.
func (l *Limiter) IsOwnFault(job *subjects.Job, asked time.Duration) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	stated := l.sources(&l.state).Stated()
	return l.estimator.Oversized(sizeOf(job), stated) || asked > time.Minute && l.estimator.Unusual(sizeOf(job), stated)
}

// Begin gives the permit to a job's call.
func (p *Permit) Begin(job *subjects.Job) {
	l := p.limiter
	l.mu.Lock()
	p.tenant, p.begunAt = job.Tenant, l.node.Clock.Now()
	if l.silentSince.IsZero() {
		l.silentSince = p.begunAt
	}
	p.oversized = p.hasSlot && l.estimator.Oversized(sizeOf(job), l.sources(&l.state).Stated())
	l.mu.Unlock()
	if p.oversized {
		p.rest(p.StartsIn() + 2*time.Minute) // the minute that the call holds the quota, and one more
	}
}

// rest has the permit's tenant rest for that long from now.
func (p *Permit) rest(length time.Duration) {
	p.limiter.update("let a tenant rest", func(d *draft) bool {
		d.Rest(p.tenant, d.now.Add(length))
		return true
	})
}
