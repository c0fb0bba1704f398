package dispatch

import (
	"math/rand/v2"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/fair"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

// schedule says whose turn it is at one quota, across all the queues that the quota serves. The backlog's lock
// guards it.
type schedule struct {
	quota   string
	cfg     *config.Config
	fair    *fair.Scheduler[*tenant]
	tenants map[tenantKey]*tenant
	classes []class
	waiting int
	// occupants are the calls that hold slots, and chargedAt is when their time was last charged.
	occupants map[*occupant]struct{}
	chargedAt time.Time
}

// tenantKey has the rank of a priority and not its name, since a priority that the configuration has lost runs
// as the default one.
type tenantKey struct {
	rank int
	name string
}

// tenant is one tenant's jobs at one priority. It has a seat for each queue that they wait in.
type tenant struct {
	tenantKey
	schedule *schedule
	flow     *fair.Flow[*tenant]
	seats    []*seat
	// waiting sums the jobs that its seats count, and own those of them that are not borrowed.
	waiting, own int
	// run is the time of its calls since the last short one, and unpaid what they have not been charged yet.
	run    time.Duration
	unpaid float64
}

func newSchedule(quota string, cfg *config.Config) *schedule {
	var weights []float64
	var classes []class
	for _, priority := range cfg.Priorities {
		weights, classes = append(weights, priority.Weight), append(classes, class{lenders: map[*seat]struct{}{}})
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return &schedule{
		quota: quota, cfg: cfg, fair: fair.New[*tenant](weights, cfg.Scheduling == config.Strict, rng),
		tenants: map[tenantKey]*tenant{}, classes: classes, occupants: map[*occupant]struct{}{},
	}
}

func (s *schedule) keyOf(name subjects.Lane) tenantKey {
	return tenantKey{s.cfg.RankOf(name.Priority), name.Tenant}
}

func (s *schedule) join(l *lane, terms access) *seat {
	key := s.keyOf(l.Lane)
	t := s.tenants[key]
	if t == nil {
		t = &tenant{tenantKey: key, schedule: s}
		t.flow = s.fair.NewFlow(key.rank, t)
		s.tenants[key] = t
	}
	joined := &seat{access: terms, lane: l, tenant: t}
	t.seats = append(t.seats, joined)
	return joined
}

func (t *tenant) leave(left *seat) {
	t.seats = slices.DeleteFunc(t.seats, func(other *seat) bool { return other == left })
	if len(t.seats) == 0 {
		delete(t.schedule.tenants, t.tenantKey)
	}
}

// add changes the count of the tenant's waiting jobs.
func (t *tenant) add(jobs int) {
	t.waiting += jobs
	t.schedule.waiting += jobs
	t.schedule.fair.SetActive(t.flow, t.waiting > 0)
}

// interrupt takes away jobs that still wait, but cannot be reached.
func (t *tenant) interrupt(jobs int) {
	t.waiting -= jobs
	t.schedule.waiting -= jobs
	if t.waiting == 0 {
		t.schedule.fair.Interrupt(t.flow)
	}
}

// oldestLane counts a lane of retries as older than any other, since its jobs have waited for their turn once.
func (t *tenant) oldestLane() (oldest *lane) {
	older := func(a, b *lane) bool {
		if a.retries != b.retries {
			return a.retries
		}
		return a.waiting.oldest().Before(b.waiting.oldest())
	}
	for _, s := range t.seats {
		if s.counted > 0 && (oldest == nil || older(s.lane, oldest)) {
			oldest = s.lane
		}
	}
	return oldest
}

// turn is the lane that goes next, and how things stood when it was chosen.
type turn struct {
	lane subjects.Lane
	user limiter.User
	// ready is how many messages may be waiting in this lane, and all how many in all the quota's lanes.
	ready, all int
	// contested is set if other quotas serve the lane too.
	contested bool
	// wait, where no lane was found, is how long it is until the quota may borrow from one.
	wait time.Duration
}

func (t *tenant) user() limiter.User {
	return limiter.User{Priority: t.schedule.cfg.Priorities[t.rank], Tenant: t.name, Quota: t.schedule.quota}
}

// next picks a priority among those that are allowed, then a tenant among those that are ready, then that tenant's
// oldest lane.
func (b *backlog) next(quota string, allowed func(config.Priority) bool, ready func(limiter.User) bool) (turn, bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.schedules[quota]
	if s == nil {
		return turn{wait: idle}, false
	}
	now := time.Now()
	s.chargeOccupants(now)
	wait := s.borrow(now)
	flow := s.fair.NextAmong(func(rank int) bool { return allowed(s.cfg.Priorities[rank]) }, func(t *tenant) bool { return ready(t.user()) })
	if flow == nil {
		return turn{wait: wait}, false
	}
	l := flow.Value.oldestLane()
	return turn{lane: l.Lane, user: flow.Value.user(), ready: l.waiting.count, all: s.waiting, contested: len(l.seats) > 1}, true
}

// charge counts a job against its tenant's and its priority's turns at a quota.
func (b *backlog) charge(quota string, name subjects.Lane, weight float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, seat := range b.get(name).seats {
		if t := seat.tenant; seat.quota == quota {
			t.schedule.fair.Charge(t.flow, weight)
		} else {
			// Each quota is fair by itself. Without this, a pool's members could all leave the same tenant for last.
			t.schedule.fair.LoseTies(t.flow)
		}
	}
}

// refundPriority takes back what charge counted against a priority.
func (b *backlog) refundPriority(quota string, name subjects.Lane, weight float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if seat := b.get(name).seatAt(quota); seat != nil {
		seat.tenant.schedule.fair.RefundClass(seat.tenant.flow, weight)
	}
}

// overtaken counts the jobs that a new job would overtake by skipping a quota's queues, and reports whether it
// may. It may not pass its own tenant's jobs, nor a higher priority under strict scheduling.
func (b *backlog) overtaken(quota string, name subjects.Lane) (count int, may bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	s := b.schedules[quota]
	if s == nil || s.waiting == 0 {
		return 0, true
	}
	key := s.keyOf(name)
	if own := s.tenants[key]; own != nil && own.waiting > 0 || s.cfg.Scheduling == config.Strict && s.fair.ActiveAbove(key.rank) {
		return 0, false
	}
	return s.waiting, true
}
