package tier

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// A provider turns a whole file away for one bad line, and may name only the first or none. So a tenant with many bad
// lines could keep everyone's batches from being made. After its first bad line, it has a queue and an allowance of its own.
const (
	// apartFor is how long a tenant is kept apart after its last bad line.
	apartFor = time.Hour
	// maxApart bounds such tenants at one model. With more, the fault is likely to be the provider's.
	maxApart = 32
)

// queueOf names the queue that a lane is served in. Its Tenant is set if that is kept apart. The caller holds the lock.
func (r *Runner) queueOf(lane subjects.Lane, now time.Time) subjects.Lane {
	queue := lane.Queue()
	if r.isApart(allowanceKey{lane.Quota, lane.Tenant}, now) {
		queue.Tenant = lane.Tenant
	}
	return queue
}

func (r *Runner) isApart(key allowanceKey, now time.Time) bool {
	own := r.allowances[key]
	return own != nil && now.Before(own.apartUntil)
}

// keepApart notes that a tenant's line has spoiled a batch. The search for that line is then over, so the batches that
// the other tenants share are of full size again.
func (r *Runner) keepApart(model, tenant string, now time.Time) {
	r.mu.Lock()
	defer r.mu.Unlock()
	key, others := allowanceKey{model, tenant}, 0
	for other := range r.allowances {
		if other != key && other.model == model && r.isApart(other, now) {
			others++
		}
	}
	if others >= maxApart {
		return
	}
	if !r.isApart(key, now) {
		shared := r.allowanceAt(allowanceKey{model: model})
		shared.lines = lowered{}
		r.allowances[key] = &allowance{tokens: shared.tokens, statedTokens: shared.statedTokens}
	}
	r.allowances[key].apartUntil = now.Add(apartFor)
}

// likelyAtFault is the queue to hold back for a spoiled batch in which no line is named. The batch may have been sent
// before one of its tenants was kept apart, and is then put down to that tenant.
func (r *Runner) likelyAtFault(queue subjects.Lane, lines []subjects.IntentLine, now time.Time) subjects.Lane {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, line := range lines {
		if r.isApart(allowanceKey{queue.Quota, line.Tenant}, now) {
			queue.Tenant = line.Tenant
			break
		}
	}
	return queue
}
