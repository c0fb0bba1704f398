package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

// access says on what terms one quota serves a lane.
type access struct {
	quota string
	open  bool
	// heldBack is set while the lane's tenant has no room under its own limits.
	heldBack bool
	// borrowAfter is zero for the quota's own work. Otherwise the quota only borrows from the lane: it takes jobs that
	// have waited so long, and only when it has no work of its own at that priority (see borrow).
	borrowAfter time.Duration
}

// seat is a lane's place in one quota's schedule. A lane in a pool has one for each member's quota.
type seat struct {
	access
	lane   *lane
	tenant *tenant
	// counted is how many of the lane's jobs the schedule counts.
	counted int
}

func (s *seat) borrows() bool { return s.borrowAfter > 0 }

func (s *seat) setCounted(jobs int) {
	change, class := jobs-s.counted, &s.tenant.schedule.classes[s.tenant.rank]
	if s.borrows() {
		class.borrowed += change
	} else {
		class.own += change
		s.tenant.own += change
	}
	s.counted = jobs
	s.tenant.add(change)
}

// recount brings the seat up to date with its lane. What it may borrow is added only when its quota looks for work.
func (s *seat) recount() {
	free, lenders := s.lane.free(), s.tenant.schedule.classes[s.tenant.rank].lenders
	switch {
	case !s.open || s.heldBack || s.lane.waiting.count == 0:
		delete(lenders, s)
		s.setCounted(0)
	case s.borrows():
		lenders[s] = struct{}{}
		s.setCounted(min(s.counted, free))
	default:
		s.setCounted(free)
	}
}

func (s *seat) change(next access) {
	if next != s.access {
		s.setCounted(0)
		delete(s.tenant.schedule.classes[s.tenant.rank].lenders, s)
		s.access = next
		s.recount()
	}
}

// interrupt takes away jobs that still wait, but cannot be reached.
func (s *seat) interrupt() {
	class := &s.tenant.schedule.classes[s.tenant.rank]
	delete(class.lenders, s)
	if s.borrows() {
		s.setCounted(0)
		return
	}
	class.own -= s.counted
	s.tenant.own -= s.counted
	s.tenant.interrupt(s.counted)
	s.counted = 0
}

// class counts the jobs that a schedule has at one priority. lenders are the seats that may have some to borrow.
type class struct {
	own, borrowed int
	lenders       map[*seat]struct{}
	lookedAt      time.Time
}

const (
	// A busy quota borrows too, for a tenant that has no other job there, once the wait is busyWaitFactor times as long.
	// Otherwise other tenants' backlogs would keep that tenant from a member that hangs.
	busyWaitFactor = 3
	// busyGap is how often a busy quota looks for such jobs.
	busyGap = 100 * time.Millisecond
)

// borrow adds to the schedule the jobs that have waited long enough, at each priority where the quota has none of its
// own. It returns how long it is until another has waited long enough.
func (s *schedule) borrow(now time.Time) (soonest time.Duration) {
	soonest = idle
	for rank := range s.classes {
		class := &s.classes[rank]
		busy := class.own > 0
		if busy && class.borrowed == 0 && now.Sub(class.lookedAt) < busyGap {
			continue
		}
		class.lookedAt = now
		for lender := range class.lenders {
			if lender.tenant.own > 0 {
				lender.setCounted(0)
				continue
			}
			wait := lender.borrowAfter
			if busy {
				wait *= busyWaitFactor
			}
			due, next := lender.lane.waiting.before(now.Add(-wait))
			if !next.IsZero() {
				soonest = min(soonest, next.Add(wait).Sub(now))
			}
			lender.setCounted(max(0, due-lender.lane.reserved))
		}
	}
	return soonest
}

// hasWork reports whether the quota has jobs, or may soon borrow some.
func (s *schedule) hasWork() bool {
	for _, class := range s.classes {
		if class.own+len(class.lenders) > 0 {
			return true
		}
	}
	return false
}

// reserve sets one of a lane's jobs aside for a quota that is about to take a permit for it, unless other quotas have
// set them all aside. So a worker's dispatchers hold no more permits than there are jobs.
func (b *backlog) reserve(quota string, name subjects.Lane) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	if seat := l.seatAt(quota); seat == nil || seat.counted == 0 {
		return false
	}
	l.reserved++
	l.recount()
	return true
}

// unreserve undoes reserve. It reports whether the job is the lane's only free one, so that other quotas need waking.
func (b *backlog) unreserve(name subjects.Lane) (reappeared bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	l.reserved--
	if !l.unreachable {
		l.recount()
	}
	return l.free() == 1
}
