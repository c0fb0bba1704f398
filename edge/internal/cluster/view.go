// Package cluster reads the state of the queues, quotas and workers, for status, metrics and the
// forecast of a job's start.
package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// View is the cluster as one edge sees it.
type View struct {
	Bus       *subjects.Bus
	Controls  *subjects.ControlsWatch
	Roster    *subjects.Roster
	Processes *subjects.Processes
	Plans     *jobs.Plans

	cache snapshotCache
}

// snapshot is the queue, the quotas and the workers at about one moment.
type snapshot struct {
	now      time.Time
	controls *subjects.Controls
	plans    *jobs.Plans
	states   map[string]subjects.Quota
	workers  []subjects.Heartbeat
	use      map[string]subjects.QuotaUse
	// waiting leaves out the messages that workers have taken, which are in taken.
	waiting map[subjects.Lane]int
	taken   map[uint64]subjects.Lane
	// batched counts the lanes of the batch tier.
	batched map[subjects.Lane]int
	// delayed is the part of waiting that workers have handed back with a delay.
	delayed map[subjects.Lane]int
	hanging map[subjects.Endpoint]*api.Hanging
}

func (v *View) takeSnapshot(ctx context.Context) (*snapshot, error) {
	heartbeats := v.Roster.Poll(ctx)
	census, err := v.Bus.Census(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{
		now: census.Now, controls: v.Controls.Current(), plans: v.Plans, workers: heartbeats,
		use: map[string]subjects.QuotaUse{}, waiting: census.Lanes, taken: map[uint64]subjects.Lane{}, batched: census.Batched,
		delayed: map[subjects.Lane]int{}, hanging: hangingCalls(heartbeats, census.Now),
	}
	for _, heartbeat := range heartbeats {
		for quota, use := range heartbeat.Quotas {
			if heartbeat.Process == "" { // a worker of the first release does not count its charges
				use.Charged = subjects.Amount{Requests: use.Requests, Tokens: use.Input + use.Output, Input: use.Input, Output: use.Output}
			}
			s.use[quota] = addUse(s.use[quota], use)
		}
		s.subtractTaken(heartbeat)
	}
	s.states, err = v.Bus.Quotas(ctx)
	return s, err
}

// addUse adds one worker's use of a quota to a sum. Calls that have not started do not count as running.
func addUse(sum, use subjects.QuotaUse) subjects.QuotaUse {
	return subjects.QuotaUse{
		Running: sum.Running + use.Running - use.Unstarted, Requests: sum.Requests + use.Requests, Input: sum.Input + use.Input, Output: sum.Output + use.Output,
		CacheRead: sum.CacheRead + use.CacheRead, Unwritten: sum.Unwritten + use.Unwritten, CountsActual: sum.CountsActual || use.CountsActual,
		Charged: subjects.Amount{
			Requests: sum.Charged.Requests + use.Charged.Requests, Tokens: sum.Charged.Tokens + use.Charged.Tokens,
			Input: sum.Charged.Input + use.Charged.Input, Output: sum.Charged.Output + use.Charged.Output,
		},
	}
}

// subtractTaken takes a worker's messages out of waiting, except those whose calls have not started.
func (s *snapshot) subtractTaken(worker subjects.Heartbeat) {
	for _, use := range worker.Lanes {
		s.delayed[use.Lane] += use.Delayed
		for _, seq := range use.Taken {
			if !slices.Contains(worker.Early, seq) {
				s.taken[seq] = use.Lane
				s.waiting[use.Lane]--
			}
		}
		if s.waiting[use.Lane] <= 0 {
			delete(s.waiting, use.Lane)
		}
	}
}

func (s *snapshot) sources(cfg *config.Config, quota string) limits.Sources {
	_, configured, _ := cfg.QuotaLimits(quota)
	sources := limits.Sources{Override: s.controls.Overrides[quota], Configured: configured, State: new(s.states[quota]), ResetAt: s.controls.Resets[quota]}
	sources.Relieve(s.now)
	return sources
}
