// Package cluster reads the state of the queues, quotas and workers, for status, metrics and the
// forecast of a job's start.
package cluster

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// View is the cluster as one edge sees it.
type View struct {
	Bus       *subjects.Bus
	Controls  *subjects.ControlsWatch
	Roster    *subjects.Roster
	Processes *subjects.Processes

	cache snapshotCache
}

// snapshot is the queue, the quotas and the workers at about one moment.
type snapshot struct {
	now      time.Time
	controls *subjects.Controls
	states   map[string]subjects.Quota
	workers  []subjects.Heartbeat
	use      map[string]subjects.QuotaUse
	// waiting leaves out the messages that workers have taken, which are in taken.
	waiting map[subjects.Lane]int
	taken   map[uint64]subjects.Lane
}

func (v *View) takeSnapshot(ctx context.Context) (*snapshot, error) {
	heartbeats := v.Roster.Poll(ctx)
	census, err := v.Bus.Census(ctx)
	if err != nil {
		return nil, err
	}
	s := &snapshot{
		now: census.Now, controls: v.Controls.Current(), workers: heartbeats,
		use: map[string]subjects.QuotaUse{}, waiting: census.Lanes, taken: map[uint64]subjects.Lane{},
	}
	for _, heartbeat := range heartbeats {
		for quota, use := range heartbeat.Quotas {
			sum := s.use[quota]
			s.use[quota] = subjects.QuotaUse{
				Running: sum.Running + use.Running, Requests: sum.Requests + use.Requests, Input: sum.Input + use.Input, Output: sum.Output + use.Output,
				CacheRead: sum.CacheRead + use.CacheRead, Unwritten: sum.Unwritten + use.Unwritten, CountsActual: sum.CountsActual || use.CountsActual,
			}
		}
		for _, use := range heartbeat.Lanes {
			s.waiting[use.Lane] -= len(use.Taken)
			if s.waiting[use.Lane] <= 0 {
				delete(s.waiting, use.Lane)
			}
			for _, seq := range use.Taken {
				s.taken[seq] = use.Lane
			}
		}
	}
	s.states, err = v.Bus.Quotas(ctx)
	return s, err
}

func (s *snapshot) sources(cfg *config.Config, quota string) limits.Sources {
	_, configured, _ := cfg.QuotaLimits(quota)
	sources := limits.Sources{Override: s.controls.Overrides[quota], Configured: configured, State: new(s.states[quota]), ResetAt: s.controls.Resets[quota]}
	sources.Relieve(s.now)
	return sources
}
