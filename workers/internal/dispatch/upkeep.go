package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// countGap is how often a worker counts a queue that is in use. An empty one is counted once a heartbeat.
const countGap = 250 * time.Millisecond

// upkeep sends heartbeats and counts the queue. A count finds the jobs that no notification announces: one whose
// lease ran out, one that another worker handed back, one whose notification was lost.
func (g *Group) upkeep() {
	ctx := g.node.Accepting
	for ctx.Err() == nil {
		g.sendHeartbeat()
		started := time.Now()
		census, err := g.count()
		g.node.Warn("count the queue", err)
		g.retireIdle()
		// With very many lanes a count is slow, and must not take much of the worker's time.
		earliest := time.Now().Add(min(max(countGap, 20*time.Since(started)), subjects.HeartbeatInterval))
		if len(census.Lanes) == 0 {
			select {
			case <-g.recount:
			case <-time.After(async.UntilTick(subjects.HeartbeatInterval)):
			case <-ctx.Done():
			}
		}
		async.Sleep(ctx, time.Until(earliest))
	}
}

func (g *Group) count() (subjects.Census, error) {
	asked := time.Now()
	census, err := g.node.Bus.Census(g.node.Accepting)
	if err != nil {
		return census, err
	}
	g.inUse.Store(len(census.Lanes) > 0)
	g.node.Clock.Adjust(census.Now, asked)
	for _, peer := range g.node.Peers() {
		for _, use := range peer.Lanes {
			if _, queued := census.Lanes[use.Lane]; queued {
				census.Lanes[use.Lane] -= len(use.Taken) + use.Delayed
			}
		}
	}
	for _, quota := range g.backlog.correct(census.Lanes, asked) {
		g.dispatcher(quota).wake()
	}
	return census, nil
}

func (g *Group) sendHeartbeat() {
	heartbeat := subjects.Heartbeat{
		Worker: g.node.ID, Process: g.node.ProcessID, Providers: g.router.Current().TargetNames(),
		PausesRevision: g.node.Controls.Current().PausesRevision, Quotas: map[string]subjects.QuotaUse{}, Lanes: g.backlog.inUse(),
	}
	for _, d := range g.all() {
		if use := d.limiter.Use(); use != (subjects.QuotaUse{}) {
			heartbeat.Quotas[d.quota] = use
		}
	}
	heartbeat.Full = g.Capacity.Used() >= g.Capacity.Limit()
	g.calls.Describe(&heartbeat)
	g.node.Bus.SendHeartbeat(heartbeat)
}
