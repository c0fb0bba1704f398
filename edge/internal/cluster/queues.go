package cluster

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// maxLanesRead bounds the reads from NATS that oldestEligible makes.
const maxLanesRead = 16

// depths sums what waits, by priority.
type depths map[string]api.QueueDepth

// backlog is what waits for each quota and in each pool. A pool's jobs are in both.
type backlog struct {
	quotas, pools map[string]depths
}

func (v *View) backlog(ctx context.Context, cfg *config.Config, s *snapshot) (backlog, error) {
	// Both are keyed by a lane with no tenant, so they sum over tenants.
	counts, lanes := map[subjects.Lane]int{}, map[subjects.Lane][]subjects.Lane{}
	for lane, count := range s.waiting {
		filter := lane
		filter.Tenant = ""
		counts[filter] += count
		lanes[filter] = append(lanes[filter], lane)
	}
	b := backlog{quotas: map[string]depths{}, pools: map[string]depths{}}
	for filter, count := range counts {
		age, err := v.oldest(ctx, s, filter)
		if err != nil {
			return b, err
		}
		eligibleAge, err := v.oldestEligible(ctx, s, lanes[filter], age)
		if err != nil {
			return b, err
		}
		queue := api.QueueDepth{Priority: filter.Priority, Depth: count, OldestSeconds: age.Seconds(), OldestEligibleSeconds: eligibleAge.Seconds()}
		name := subjects.ProviderOf(filter.Quota)
		if pool, found := cfg.PoolOf(name); found {
			addDepth(b.pools, name, queue)
			b.spread(queue, s.awaitedQuotas(cfg, pool, filter))
		} else {
			addDepth(b.quotas, filter.Quota, queue)
		}
	}
	return b, nil
}

// spread counts each of a pool's jobs under one of the quotas, so that a sum over all quotas still has every job once.
func (b backlog) spread(queue api.QueueDepth, quotas []string) {
	left := queue.Depth
	for i, quota := range quotas {
		part := left / (len(quotas) - i)
		if part > 0 {
			queue.Depth, queue.Pooled, left = part, part, left-part
			addDepth(b.quotas, quota, queue)
		}
	}
}

func addDepth(to map[string]depths, name string, queue api.QueueDepth) {
	if to[name] == nil {
		to[name] = depths{}
	}
	sum := to[name][queue.Priority]
	to[name][queue.Priority] = api.QueueDepth{
		Depth: sum.Depth + queue.Depth, Pooled: sum.Pooled + queue.Pooled, OldestSeconds: max(sum.OldestSeconds, queue.OldestSeconds),
		OldestEligibleSeconds: max(sum.OldestEligibleSeconds, queue.OldestEligibleSeconds),
	}
}

// list has the configured priorities, and any other that still has jobs.
func (d depths) list(priorities []string) []api.QueueDepth {
	former := slices.DeleteFunc(slices.Sorted(maps.Keys(d)), func(name string) bool { return slices.Contains(priorities, name) })
	var queues []api.QueueDepth
	for _, priority := range slices.Concat(priorities, former) {
		queue := d[priority]
		queue.Priority = priority
		queues = append(queues, queue)
	}
	return queues
}

// oldest is the age of the first job that matches and is not running.
func (v *View) oldest(ctx context.Context, s *snapshot, filter subjects.Lane) (time.Duration, error) {
	for queued, err := range v.Bus.ScanQueue(ctx, filter, 0) {
		if err != nil {
			return 0, err
		}
		if _, running := s.taken[queued.Seq]; !running {
			return s.now.Sub(queued.QueuedAt), nil
		}
	}
	return 0, nil
}

// oldestEligible is the age of the oldest job in those lanes that does not wait for its tenant's own limits. Where some
// do, it reads only the deepest of the other lanes, so the age can be too low.
func (v *View) oldestEligible(ctx context.Context, s *snapshot, lanes []subjects.Lane, oldestOfAll time.Duration) (oldest time.Duration, err error) {
	eligible := slices.DeleteFunc(slices.Clone(lanes), func(lane subjects.Lane) bool { return s.plans.WaitsFor(lane.Tenant, s.now) != "" })
	if len(eligible) == len(lanes) {
		return oldestOfAll, nil
	}
	slices.SortFunc(eligible, func(a, b subjects.Lane) int { return cmp.Compare(s.waiting[b], s.waiting[a]) })
	for _, lane := range eligible[:min(len(eligible), maxLanesRead)] {
		age, err := v.oldest(ctx, s, lane)
		if err != nil {
			return 0, err
		}
		oldest = max(oldest, age)
	}
	return oldest, nil
}
