package cluster

import (
	"context"
	"math"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// guessedCallSeconds is the length of a call until one has ended.
const guessedCallSeconds = 5

// snapshotCache lets callers who poll their jobs share a snapshot. It is reused for ten times as long as
// it took, up to a second.
type snapshotCache struct {
	mu       sync.Mutex
	snapshot *snapshot
	until    time.Time
}

func (v *View) recentSnapshot(ctx context.Context) (*snapshot, error) {
	v.cache.mu.Lock()
	defer v.cache.mu.Unlock()
	if started := time.Now(); started.After(v.cache.until) {
		s, err := v.takeSnapshot(ctx)
		if err != nil {
			return nil, err
		}
		v.cache.snapshot, v.cache.until = s, time.Now().Add(min(10*time.Since(started), time.Second))
	}
	return v.cache.snapshot, nil
}

// Forecast says where a queued job stands if no more arrive, and when it should start. A paused job has
// no start. A reply is valid without a forecast, so a failure returns nothing instead of an error.
func (v *View) Forecast(ctx context.Context, cfg *config.Config, job subjects.Queued) (position int, start *time.Time) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second)
	defer cancel()
	s, err := v.recentSnapshot(ctx)
	if err != nil || job.Seq == 0 {
		return 0, nil
	}
	lane := job.Lane()
	all, err := v.Bus.CountBehind(ctx, lane, 0)
	if err != nil {
		return 0, nil
	}
	behind, err := v.Bus.CountBehind(ctx, lane, job.Seq)
	if err != nil {
		return 0, nil
	}
	place := all - behind
	for seq, takenFrom := range s.taken {
		if takenFrom == lane && seq < job.Seq {
			place--
		}
	}
	position = s.position(cfg, lane, max(place, 1))
	if s.controls.Paused(lane) {
		return position, nil
	}
	opens := s.now
	for _, until := range []time.Time{s.states[lane.Quota].CooldownUntil, s.controls.Endpoints[job.Destination()].CooldownUntil} {
		if until.After(opens) {
			opens = until
		}
	}
	wait := min(float64(position)/s.callsPerSecond(cfg, job.Job), web.MaxSeconds)
	return position, new(opens.Add(time.Duration(wait * float64(time.Second))).UTC().Truncate(time.Millisecond))
}

// closed reports whether a lane has no turns for now: it is paused, or is a branch whose endpoint takes no calls.
func (s *snapshot) closed(lane subjects.Lane) bool {
	if lane.Branch == "" {
		return s.controls.Paused(lane)
	}
	health := s.controls.HealthOf(lane.Endpoint())
	return s.controls.Paused(lane) || health.State(s.now) == subjects.Down || health.CooldownUntil.After(s.now)
}

// position adds to a job's place in its own lane the turns that the scheduler gives other lanes meanwhile.
func (s *snapshot) position(cfg *config.Config, lane subjects.Lane, place int) int {
	rankOf := func(priority string) int {
		rank, _ := cfg.Rank(cfg.RunsAt(priority).Name)
		return rank
	}
	mine, inPriority := rankOf(lane.Priority), place
	depths := make([]int, len(cfg.Priorities))
	for other, waiting := range s.waiting {
		switch rank := rankOf(other.Priority); {
		case other.Quota != lane.Quota || other == lane || s.closed(other) && !s.closed(lane):
		case rank == mine:
			inPriority += min(waiting, place)
		default:
			depths[rank] += waiting
		}
	}
	position := inPriority
	for rank, depth := range depths {
		turns := float64(inPriority) * cfg.Priorities[rank].Weight / cfg.Priorities[mine].Weight
		if cfg.Scheduling != config.Strict {
			position += int(min(float64(depth), turns))
		} else if rank < mine {
			position += depth
		}
	}
	return position
}

// callsPerSecond is how fast the quota serves jobs of this one's size.
func (s *snapshot) callsPerSecond(cfg *config.Config, job *subjects.Job) float64 {
	quota := job.Current().Quota
	inForce, use := s.sources(cfg, quota).InForce(s.now), s.use[quota]
	rate := math.Inf(1)
	for _, limit := range []struct{ perMinute, cost float64 }{
		{inForce.RPM, 1}, {inForce.TPM, float64(job.InputTokens + job.MaxOutputTokens)}, {inForce.InputTPM, float64(job.InputTokens)},
	} {
		if limit.perMinute > 0 {
			rate = min(rate, limit.perMinute/60/max(min(limit.cost, limit.perMinute), 1)) // a call is charged a minute at most
		}
	}
	if inForce.Concurrency > 0 {
		rate = min(rate, max(use.Requests/60, float64(inForce.Concurrency)/guessedCallSeconds))
	}
	return rate
}
