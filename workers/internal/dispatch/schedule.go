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

// tenant is one tenant's jobs at one priority. It has a lane in each queue that they wait in.
type tenant struct {
	tenantKey
	schedule *schedule
	flow     *fair.Flow[*tenant]
	lanes    []*lane
	waiting  int
	// run is the time of its calls since the last short one, and unpaid what they have not been charged yet.
	run    time.Duration
	unpaid float64
}

func newSchedule(quota string, cfg *config.Config) *schedule {
	var weights []float64
	for _, priority := range cfg.Priorities {
		weights = append(weights, priority.Weight)
	}
	rng := rand.New(rand.NewPCG(rand.Uint64(), rand.Uint64()))
	return &schedule{
		quota: quota, cfg: cfg, fair: fair.New[*tenant](weights, cfg.Scheduling == config.Strict, rng),
		tenants: map[tenantKey]*tenant{}, occupants: map[*occupant]struct{}{},
	}
}

func (s *schedule) keyOf(name subjects.Lane) tenantKey {
	return tenantKey{s.cfg.RankOf(name.Priority), name.Tenant}
}

func (s *schedule) join(l *lane) *tenant {
	key := s.keyOf(l.Lane)
	t := s.tenants[key]
	if t == nil {
		t = &tenant{tenantKey: key, schedule: s}
		t.flow = s.fair.NewFlow(key.rank, t)
		s.tenants[key] = t
	}
	t.lanes = append(t.lanes, l)
	return t
}

func (t *tenant) leave(l *lane) {
	t.lanes = slices.DeleteFunc(t.lanes, func(other *lane) bool { return other == l })
	if len(t.lanes) == 0 {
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

func (t *tenant) oldestLane() (oldest *lane) {
	for _, l := range t.lanes {
		if l.offered > 0 && (oldest == nil || l.waiting.oldest().Before(oldest.waiting.oldest())) {
			oldest = l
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
		return turn{}, false
	}
	s.chargeOccupants(time.Now())
	flow := s.fair.NextAmong(func(rank int) bool { return allowed(s.cfg.Priorities[rank]) }, func(t *tenant) bool { return ready(t.user()) })
	if flow == nil {
		return turn{}, false
	}
	l := flow.Value.oldestLane()
	return turn{lane: l.Lane, user: flow.Value.user(), ready: l.offered, all: s.waiting}, true
}

// charge counts a job against its tenant's and its priority's turns at a quota.
func (b *backlog) charge(quota string, name subjects.Lane, weight float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if t := b.get(name).tenantAt(quota); t != nil {
		t.schedule.fair.Charge(t.flow, weight)
	}
}

// tenantAt returns the lane's entry in a quota's schedule. It is nil if a reload has given the lane to another quota.
func (l *lane) tenantAt(quota string) *tenant {
	for _, t := range l.tenants {
		if t.schedule.quota == quota {
			return t
		}
	}
	return nil
}

// pardon takes back what charge counted against a priority.
func (b *backlog) pardon(quota string, name subjects.Lane, weight float64) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, t := range b.get(name).tenants {
		if t.schedule.quota == quota {
			t.schedule.fair.Pardon(t.flow, weight)
		}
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
