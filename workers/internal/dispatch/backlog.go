package dispatch

import (
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// laneMemory is how long an empty lane is remembered, and with it its tenant's place in the schedule.
const laneMemory = 30 * time.Second

// backlog is what one worker knows of the jobs in every lane. All its dispatchers share it. When in doubt it
// assumes that a job is waiting, which costs only an empty pull.
type backlog struct {
	access func(*config.Config, subjects.Lane) []access

	mu    sync.Mutex
	cfg   *config.Config
	lanes map[subjects.Lane]*lane
	// byTenant has the same lanes.
	byTenant map[string][]*lane
	// schedules are by quota.
	schedules map[string]*schedule
}

func newBacklog(cfg *config.Config, access func(*config.Config, subjects.Lane) []access) *backlog {
	return &backlog{cfg: cfg, access: access, lanes: map[subjects.Lane]*lane{}, byTenant: map[string][]*lane{}, schedules: map[string]*schedule{}}
}

func (b *backlog) get(name subjects.Lane) *lane {
	l := b.lanes[name]
	if l == nil {
		l = &lane{Lane: name, consumer: name.Consumer(), taken: map[uint64]struct{}{}}
		owner, home := name.Owner()
		l.retries = name.After() != "" || owner != "" && !home
		b.lanes[name], b.byTenant[name.Tenant] = l, append(b.byTenant[name.Tenant], l)
		b.enroll(l)
	}
	return l
}

func (b *backlog) enroll(l *lane) {
	for _, terms := range b.access(b.cfg, l.Lane) {
		if b.schedules[terms.quota] == nil {
			b.schedules[terms.quota] = newSchedule(terms.quota, b.cfg)
		}
		l.seats = append(l.seats, b.schedules[terms.quota].join(l, terms))
	}
}

// review updates the terms on which each quota serves a lane.
func (b *backlog) review(l *lane) {
	for i, terms := range b.access(b.cfg, l.Lane) {
		if l.unreachable { // marking its seats as idle would forfeit the turns that its tenant is owed
			l.seats[i].access = terms
		} else {
			l.seats[i].change(terms)
		}
	}
	l.noteHold(time.Now())
}

func (b *backlog) forget(l *lane) {
	delete(b.lanes, l.Lane)
	b.byTenant[l.Tenant] = slices.DeleteFunc(b.byTenant[l.Tenant], func(other *lane) bool { return other == l })
	if len(b.byTenant[l.Tenant]) == 0 {
		delete(b.byTenant, l.Tenant)
	}
	for _, seat := range l.seats {
		seat.tenant.leave(seat)
		if len(seat.tenant.schedule.tenants) == 0 {
			delete(b.schedules, seat.quota)
		}
	}
}

// serves reports whether a quota may take a lane's jobs.
func (b *backlog) serves(quota string, name subjects.Lane) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	b.review(l)
	seat := l.seatAt(quota)
	return seat != nil && seat.open
}

// reconfigure makes the schedules again, since the priorities, or which quota serves a queue, may have changed.
func (b *backlog) reconfigure(cfg *config.Config) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cfg, b.schedules = cfg, map[string]*schedule{}
	for _, l := range b.lanes {
		l.seats = nil
		b.enroll(l)
		if !l.unreachable {
			b.setWaiting(l, l.waiting.count)
		}
	}
}

func (b *backlog) setWaiting(l *lane, count int) {
	now := time.Now()
	if count > l.waiting.count {
		l.grewAt = now
	}
	wasEmpty := l.waiting.count == 0
	if wasEmpty && count > 0 { // empty lanes are not kept up to date
		b.review(l)
	}
	l.waiting.resize(count, now)
	l.unreachable = false
	l.recount()
}

// add notes that one more message is ready in a lane.
func (b *backlog) add(name subjects.Lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	b.setWaiting(l, l.waiting.count+1)
}

// applyClosures takes closed lanes out of the schedules, and puts those that have opened back.
func (b *backlog) applyClosures() {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, l := range b.lanes {
		if l.waiting.count > 0 {
			b.review(l)
		}
	}
}

// correct updates the lanes from a count of the queue, which began at asked and leaves out the messages that other
// workers have. It returns the quotas for which jobs are waiting.
func (b *backlog) correct(counts map[subjects.Lane]int, asked time.Time) (quotas []string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for name := range counts {
		b.get(name)
	}
	for name, l := range b.lanes {
		count, queued := counts[name]
		ready := count - len(l.taken) - l.delayed
		outdated := l.grewAt.After(asked) || l.servedAt.After(asked)
		staysEmpty := ready <= 0 && l.waiting.count == 0 && !l.unreachable
		// Heartbeats lag, so they may claim messages that are ready again. Only a pull proves such a lane empty.
		if !outdated && !staysEmpty && (ready > 0 || !queued || l.waiting.count == 0) {
			b.setWaiting(l, max(ready, 0))
		}
		if l.waiting.count > 0 { // nothing announces that a probe is due, or that a cool-down is nearly over
			b.review(l)
		}
		if !queued && l.waiting.count+len(l.taken)+l.delayed+l.reserved == 0 && time.Since(l.servedAt) > laneMemory {
			b.forget(l)
		}
	}
	for quota, s := range b.schedules {
		if s.hasWork() {
			quotas = append(quotas, quota)
		}
	}
	return quotas
}

// pulled takes in the result of a pull that asked for that many messages.
func (b *backlog) pulled(t turn, asked int, deliveries []*subjects.Delivery) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(t.lane)
	waiting := l.waiting.count - len(deliveries)
	if len(deliveries) < asked {
		waiting = l.waiting.count - t.ready // only those that were announced during the pull are left
	}
	for _, delivery := range deliveries {
		l.taken[delivery.Seq] = struct{}{}
	}
	if len(deliveries) > 0 {
		waiting = max(waiting, deliveries[len(deliveries)-1].Left)
	}
	l.servedAt = time.Now()
	b.setWaiting(l, max(waiting, 0))
}

// setAside takes a lane out of the schedules after a pull that failed. Its tenant gets back the turns it misses.
func (b *backlog) setAside(name subjects.Lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	for _, seat := range l.seats {
		seat.interrupt()
	}
	l.waiting, l.unreachable, l.servedAt = arrivals{}, true, time.Now()
}

// retry brings back a lane that is still set aside.
func (b *backlog) retry(name subjects.Lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if l := b.lanes[name]; l != nil && l.unreachable {
		b.setWaiting(l, 1)
	}
}

// finished notes that the worker no longer has a message. If it was handed back, returned must follow.
func (b *backlog) finished(name subjects.Lane, seq uint64, handedBack bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	delete(l.taken, seq)
	if handedBack {
		l.delayed++
	}
	l.servedAt = time.Now() // a count that is under way may still include the message
}

// returned notes that a message which was handed back is ready again. The server sends no notification for that.
func (b *backlog) returned(name subjects.Lane) {
	b.mu.Lock()
	defer b.mu.Unlock()
	l := b.get(name)
	l.delayed--
	b.setWaiting(l, l.waiting.count+1)
}

// delayed counts the messages of a lane that this worker has handed back with a delay.
func (b *backlog) delayed(name subjects.Lane) int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.get(name).delayed
}

// queues returns a filter for each queue, and each branch of one, that has a known lane.
func (b *backlog) queues() []subjects.Lane {
	b.mu.Lock()
	defer b.mu.Unlock()
	queues := map[subjects.Lane]bool{}
	for name := range b.lanes {
		queues[subjects.Lane{Quota: name.Quota, Branch: name.Branch}] = true
	}
	return slices.Collect(maps.Keys(queues))
}

func (b *backlog) inUse() []subjects.LaneUse {
	b.mu.Lock()
	defer b.mu.Unlock()
	var uses []subjects.LaneUse
	for name, l := range b.lanes {
		if len(l.taken)+l.delayed > 0 {
			uses = append(uses, subjects.LaneUse{Lane: name, Taken: slices.Collect(maps.Keys(l.taken)), Delayed: l.delayed})
		}
	}
	return uses
}
