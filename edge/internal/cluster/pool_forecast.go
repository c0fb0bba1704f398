package cluster

import (
	"context"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// forecastInPool takes all the branches of a pool's queue as one, and the members that take work as one quota.
func (v *View) forecastInPool(ctx context.Context, cfg *config.Config, s *snapshot, pool config.Pool, job subjects.Queued) (int, *time.Time) {
	lane := job.Lane()
	whole := withoutBranch(lane)
	place, err := s.place(job.Seq, func(other subjects.Lane) bool { return withoutBranch(other) == whole },
		func(seq uint64) (int, error) { return v.Bus.CountInBranches(ctx, whole, seq) })
	if err != nil {
		return 0, nil
	}
	position := s.position(cfg, whole, place, s.rivalsInPool(cfg, pool, whole))
	takers := s.fitTakers(cfg, pool, lane)
	if s.controls.Paused(lane) || len(takers) == 0 {
		return position, nil
	}
	start := startAfter(position, s.servers(cfg, takers, job.Job))
	// No other member takes from an own branch, so its jobs may start later than the pool's rate says.
	owner, home := lane.Owner()
	if i := slices.IndexFunc(takers, func(m config.Member) bool { return m.Key() == owner }); i >= 0 && !home {
		place, err := v.placeInLane(ctx, s, job)
		if err != nil {
			return position, nil
		}
		start = latest(start, startAfter(place, s.servers(cfg, takers[i:i+1], job.Job)))
	}
	return position, &start
}

func withoutBranch(lane subjects.Lane) subjects.Lane {
	lane.Branch = ""
	return lane
}

// rivalsInPool counts the jobs in a lane's queue, and in the pool's queues for other models that spend the same
// quotas. A tenant gets no more turns for having jobs in more branches, so those are summed.
func (s *snapshot) rivalsInPool(cfg *config.Config, pool config.Pool, lane subjects.Lane) map[subjects.Lane]int {
	quotas, rivals := quotasOf(cfg, pool.Members, lane), map[subjects.Lane]int{}
	for other, waiting := range s.waiting {
		samePool := subjects.ProviderOf(other.Quota) == subjects.ProviderOf(lane.Quota)
		if other.Quota == lane.Quota || samePool && slices.Equal(quotasOf(cfg, pool.Members, other), quotas) {
			rivals[withoutBranch(other)] += waiting
		}
	}
	return rivals
}

// servers returns one for each quota of the members. An overflow member opens once the job has waited long enough,
// unless there is no other.
func (s *snapshot) servers(cfg *config.Config, members []config.Member, job *subjects.Job) []server {
	hasOrdinary := slices.ContainsFunc(members, func(m config.Member) bool { return !m.Overflow() })
	var servers []server
	for _, m := range members {
		endpoint := subjects.Endpoint{Provider: m.Provider, Model: m.ModelFor(job.Listed().Model), Tier: job.ServiceTier()}
		next := s.server(cfg, quotaOf(cfg, m, job.Lane()), endpoint, job)
		if m.Overflow() && hasOrdinary {
			next.opens = latest(next.opens, job.QueuedAt.Add(*m.OverflowAfter))
		}
		if same := slices.IndexFunc(servers, func(other server) bool { return other.quota == next.quota }); same < 0 {
			servers = append(servers, next)
		} else if next.opens.Before(servers[same].opens) {
			servers[same] = next
		}
	}
	return servers
}
