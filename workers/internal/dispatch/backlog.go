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
	quotasServing func(cfg *config.Config, queue string) []string
	// closed reports whether a lane is to have no turns for now.
	closed func(subjects.Lane) bool

	mu    sync.Mutex
	cfg   *config.Config
	lanes map[subjects.Lane]*lane
	// schedules are by quota.
	schedules map[string]*schedule
}

type lane struct {
	subjects.Lane
	consumer string
	// tenants are the lane's entries in the schedules of the quotas that serve it.
	tenants []*tenant
	// waiting has the messages that may be ready. offered is how many of them the schedules count: none while
	// the lane is closed.
	waiting arrivals
	offered int
	// unreachable is set from a failed pull until there is news of the lane.
	unreachable bool
	// grewAt is when waiting last rose, and servedAt when a message was last pulled or finished.
	grewAt, servedAt time.Time
	// taken are the messages that this worker has, and delayed counts those it has handed back with a delay.
	taken   map[uint64]struct{}
	delayed int
}

func newBacklog(cfg *config.Config, quotasServing func(*config.Config, string) []string, closed func(subjects.Lane) bool) *backlog {
	return &backlog{cfg: cfg, quotasServing: quotasServing, closed: closed, lanes: map[subjects.Lane]*lane{}, schedules: map[string]*schedule{}}
}

func (b *backlog) get(name subjects.Lane) *lane {
	l := b.lanes[name]
	if l == nil {
		l = &lane{Lane: name, consumer: name.Consumer(), taken: map[uint64]struct{}{}}
		b.lanes[name] = l
		b.enroll(l)
	}
	return l
}

func (b *backlog) enroll(l *lane) {
	for _, quota := range b.quotasServing(b.cfg, l.Quota) {
		if b.schedules[quota] == nil {
			b.schedules[quota] = newSchedule(quota, b.cfg)
		}
		l.tenants = append(l.tenants, b.schedules[quota].join(l))
	}
}

func (b *backlog) forget(l *lane) {
	delete(b.lanes, l.Lane)
	for _, t := range l.tenants {
		t.leave(l)
		if len(t.schedule.tenants) == 0 {
			delete(b.schedules, t.schedule.quota)
		}
	}
}

// reconfigure makes the schedules again, since the priorities, or which quota serves a queue, may have changed.
func (b *backlog) reconfigure(cfg *config.Config) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.cfg, b.schedules = cfg, map[string]*schedule{}
	for _, l := range b.lanes {
		l.tenants, l.offered = nil, 0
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
	l.waiting.resize(count, now)
	if b.closed(l.Lane) {
		count = 0
	}
	for _, t := range l.tenants {
		t.add(count - l.offered)
	}
	l.offered, l.unreachable = count, false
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
		if l.waiting.count > 0 { // an unreachable lane must not be taken for an empty one
			b.setWaiting(l, l.waiting.count)
		}
	}
}

// correct takes in a count of the queue that was asked for at that time, less the messages that other workers
// have. It returns the quotas for which jobs are waiting.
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
		// Heartbeats lag, so they may claim messages that are ready again. Only a pull proves such a lane empty.
		if !outdated && (ready > 0 || !queued || l.waiting.count == 0) {
			b.setWaiting(l, max(ready, 0))
		} else if l.waiting.count > l.offered { // nothing announces that a probe is due
			b.setWaiting(l, l.waiting.count)
		}
		if !queued && l.waiting.count+len(l.taken)+l.delayed == 0 && time.Since(l.servedAt) > laneMemory {
			b.forget(l)
		}
	}
	for quota, s := range b.schedules {
		if s.waiting > 0 {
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
	for _, t := range l.tenants {
		t.interrupt(l.offered)
	}
	l.waiting, l.offered, l.unreachable, l.servedAt = arrivals{}, 0, true, time.Now()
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
