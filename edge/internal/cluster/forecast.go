package cluster

import (
	"context"
	"maps"
	"math"
	"slices"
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
	if pool, found := cfg.PoolOf(subjects.ProviderOf(lane.Quota)); found {
		return v.forecastInPool(ctx, cfg, s, pool, job)
	}
	place, err := v.placeInLane(ctx, s, job)
	if err != nil {
		return 0, nil
	}
	rivals := maps.Clone(s.waiting)
	maps.DeleteFunc(rivals, func(other subjects.Lane, _ int) bool { return other.Quota != lane.Quota })
	position = s.position(cfg, lane, place, rivals)
	if s.controls.Paused(lane) {
		return position, nil
	}
	start = new(startAfter(position, []server{s.server(cfg, lane.Quota, job.Destination(), job.Job)}))
	return position, v.afterOwnLimits(start, s.now, job.Tenant, place, job.InputTokens+job.MaxOutputTokens)
}

func (v *View) placeInLane(ctx context.Context, s *snapshot, job subjects.Queued) (int, error) {
	lane := job.Lane()
	return s.place(job.Seq, func(other subjects.Lane) bool { return other == lane },
		func(seq uint64) (int, error) { return v.Bus.CountBehind(ctx, lane, seq) })
}

// place is a message's rank among those that wait in some lanes, from 1.
func (s *snapshot) place(seq uint64, counted func(subjects.Lane) bool, countBehind func(seq uint64) (int, error)) (int, error) {
	all, err := countBehind(0)
	if err != nil {
		return 0, err
	}
	behind, err := countBehind(seq)
	place := all - behind
	for taken, from := range s.taken {
		if taken < seq && counted(from) {
			place--
		}
	}
	return max(place, 1), err
}

// closed reports whether a lane has no turns for now: it is paused, or is a branch whose endpoint takes no calls.
func (s *snapshot) closed(lane subjects.Lane) bool {
	if lane.Branch == "" {
		return s.controls.Paused(lane)
	}
	health := s.controls.HealthOf(lane.Endpoint())
	return s.controls.Paused(lane) || health.State(s.now) == subjects.Down || health.CooldownUntil.After(s.now)
}

// position adds to a job's place in its own lane the turns that the scheduler gives the rival lanes meanwhile.
func (s *snapshot) position(cfg *config.Config, lane subjects.Lane, place int, rivals map[subjects.Lane]int) int {
	mine, inPriority := cfg.RankOf(lane.Priority), place
	depths := make([]int, len(cfg.Priorities))
	for other, waiting := range rivals {
		switch rank := cfg.RankOf(other.Priority); {
		case other == lane || s.closed(other) && !s.closed(lane):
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

// server is a quota that starts jobs at a steady rate, once it opens.
type server struct {
	quota     string
	opens     time.Time
	perSecond float64
}

func (s *snapshot) server(cfg *config.Config, quota string, endpoint subjects.Endpoint, job *subjects.Job) server {
	return server{quota: quota, opens: s.opens(quota, endpoint), perSecond: s.callsPerSecond(cfg, quota, job)}
}

// opens is now, or else the end of the quota's and the endpoint's cool-downs.
func (s *snapshot) opens(quota string, endpoint subjects.Endpoint) time.Time {
	return latest(s.now, s.states[quota].CooldownUntil, s.controls.Endpoints[endpoint].CooldownUntil)
}

func latest(times ...time.Time) time.Time { return slices.MaxFunc(times, time.Time.Compare) }

// startAfter is when the servers together will have started so many jobs. There must be at least one.
func startAfter(jobs int, servers []server) time.Time {
	slices.SortFunc(servers, func(a, b server) int { return a.opens.Compare(b.opens) })
	left, from, perSecond := float64(jobs), servers[0].opens, servers[0].perSecond
	for _, next := range servers[1:] {
		gap := next.opens.Sub(from).Seconds()
		if left/perSecond <= gap {
			break
		}
		left, from, perSecond = left-gap*perSecond, next.opens, perSecond+next.perSecond
	}
	wait := min(left/perSecond, web.MaxSeconds)
	return from.Add(time.Duration(wait * float64(time.Second))).UTC().Truncate(time.Millisecond)
}

// callsPerSecond is how fast a quota serves jobs of this one's size.
func (s *snapshot) callsPerSecond(cfg *config.Config, quota string, job *subjects.Job) float64 {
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
