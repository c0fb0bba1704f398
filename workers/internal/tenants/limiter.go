package tenants

import (
	"maps"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/quota"
)

// lookAgainAfter is the longest that a lane sleeps for a slot or for reservations. Nothing announces that their holder
// has died, or that the job at the lane's head was cancelled.
const lookAgainAfter = 400 * time.Millisecond

// limiter is one worker's access to one tenant's state.
type limiter struct {
	limiters *Limiters
	node     *cluster.Node
	tenant   string
	// holder is this limiter's name in the state.
	holder string
	// usedAt is guarded by the lock of Limiters.
	usedAt time.Time

	mu    sync.Mutex
	state subjects.TenantUse
	// heard is the revision that the process's watch last had.
	heard     uint64
	estimator quota.Estimator
	// passes counts those that are open, and slots those of them that count against the tenant's concurrency.
	passes, slots int
	// owed is what calls have used of the rates beyond what was written. It can be negative.
	owed quota.Cost
	// holding is this limiter's part of the budget, and written the Charged that its last write stored.
	holding subjects.Holding
	written subjects.Outlay

	pending        []*request
	dirty, writing bool
	// renewAt is when the slots and reservations need a new lease. No write is made before retryAt.
	renewAt, retryAt time.Time

	// full is set while the tenant has no room for a call. keptOut has the lanes whose first job waits for reservations.
	full    bool
	keptOut map[subjects.Lane]waiter
	timer   *time.Timer
}

// waiter is a job that would fit its tenant's hard budget but for open reservations.
type waiter struct {
	estimate subjects.Outlay
	until    time.Time
}

func newLimiter(ls *Limiters, tenant, holder string) *limiter {
	l := &limiter{limiters: ls, node: ls.node, tenant: tenant, holder: holder, keptOut: map[subjects.Lane]waiter{}}
	l.estimator.Counting.Configured = config.CountActual
	l.timer = time.AfterFunc(time.Hour, l.review)
	l.timer.Stop()
	return l
}

func (l *limiter) idle() bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.passes+len(l.keptOut) == 0 && !l.full && !l.dirty && !l.writing
}

// review must be called after any change: it starts a write if one is due, and holds the tenant's lanes back or lets them go.
func (l *limiter) review() {
	l.mu.Lock()
	changed := l.reviewLocked()
	l.mu.Unlock()
	if changed {
		l.limiters.changed(l.tenant)
	}
}

func (l *limiter) reviewLocked() (changed bool) {
	d, now := l.newDraft(), time.Now()
	next := time.Hour
	soon := func(wait time.Duration) { next = min(next, max(wait, time.Millisecond)) }

	wait, _ := d.roomIn()
	wait = max(wait, l.retryAt.Sub(now))
	changed, l.full = l.full != (wait > 0), wait > 0
	if l.full {
		soon(wait)
	}
	maps.DeleteFunc(l.keptOut, func(_ subjects.Lane, w waiter) bool {
		over := !now.Before(w.until) || !d.judge(w.estimate).MustWait()
		if !over {
			soon(w.until.Sub(now))
		}
		changed = changed || over
		return over
	})

	if l.slots > 0 || l.holding.Open != (subjects.Outlay{}) {
		if now.Before(l.renewAt) {
			soon(l.renewAt.Sub(now))
		} else if !l.writing {
			l.dirty = true
		}
	}
	if l.dirty && now.Before(l.retryAt) {
		soon(l.retryAt.Sub(now))
	} else if l.dirty {
		l.startWriting()
	}
	if next < time.Hour && l.node.Running.Err() == nil {
		l.timer.Reset(next)
	}
	return changed
}
