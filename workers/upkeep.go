package workers

import (
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

// busyTick is how often a worker counts a queue that is in use. An idle one is counted once a pulse.
const busyTick = 250 * time.Millisecond

func (w *Worker) stir() { async.Notify(w.stirred) }

// upkeep makes up for what bells cannot tell: a lease that ran out, a job that another worker handed
// back, a bell that was lost.
func (w *Worker) upkeep() {
	for w.working.Err() == nil {
		w.pulse()
		started := time.Now()
		census, err := w.count()
		w.warn("count the queue", err)
		w.retireIdle()
		// With very many lanes a count is slow, and must not take much of the worker's time.
		rested := time.Now().Add(min(max(busyTick, 20*time.Since(started)), subjects.HeartbeatInterval))
		if len(census.Lanes) == 0 {
			select {
			case <-w.stirred:
			case <-time.After(async.UntilTick(subjects.HeartbeatInterval)):
			case <-w.working.Done():
			}
		}
		async.Sleep(w.working, time.Until(rested))
	}
}

func (w *Worker) count() (subjects.Census, error) {
	asked := time.Now()
	census, err := w.Bus.Census(w.working)
	if err != nil {
		return census, err
	}
	w.queueInUse.Store(len(census.Lanes) > 0)
	w.clock.adjust(census.Now, asked)
	for _, pulse := range w.roster.Heartbeats() {
		for _, use := range pulse.Lanes {
			if _, queued := census.Lanes[use.Lane]; queued && pulse.Worker != w.id {
				census.Lanes[use.Lane] -= len(use.Taken) + use.Delayed
			}
		}
	}
	byQuota := map[string]map[subjects.Lane]int{}
	for lane, count := range census.Lanes {
		if byQuota[lane.Quota] == nil {
			byQuota[lane.Quota] = map[subjects.Lane]int{}
			w.dispatcher(lane.Quota)
		}
		byQuota[lane.Quota][lane] = count
	}
	for _, d := range w.allDispatchers() {
		if d.lanes.correct(byQuota[d.quota], asked) {
			async.Notify(d.woken)
		}
	}
	return census, nil
}

func (w *Worker) pulse() {
	pulse := subjects.Heartbeat{
		Worker: w.id, Providers: slices.Collect(maps.Keys(w.providers)),
		PausesRevision: w.controls.Current().PausesRevision, Quotas: map[string]subjects.QuotaUse{},
	}
	for _, d := range w.allDispatchers() {
		if use := d.gate.use(); use != (subjects.QuotaUse{}) {
			pulse.Quotas[d.quota] = use
		}
		pulse.Lanes = append(pulse.Lanes, d.lanes.inUse()...)
	}
	w.Bus.SendHeartbeat(pulse)
}

func (w *Worker) retireIdle() {
	w.mu.Lock()
	defer w.mu.Unlock()
	for quota, d := range w.dispatchers {
		if w.clock.now().Sub(d.usedAt) > jobs.PatternQuotaIdle && d.gate.use().Running == 0 {
			d.retire()
			delete(w.dispatchers, quota)
		}
	}
}
