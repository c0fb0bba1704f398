package cluster

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/sluice-llm/sluice/internal/api"
)

var (
	poolDepthDesc   = prometheus.NewDesc("sluice_pool_depth", "Jobs that wait in a pool.", []string{"pool", "priority"}, nil)
	poolOldestDesc  = prometheus.NewDesc("sluice_pool_oldest_seconds", "Age of the oldest job that waits in a pool.", []string{"pool", "priority"}, nil)
	memberStateDesc = prometheus.NewDesc("sluice_pool_member_state", "1 for the state that a member is in.", []string{"pool", "member", "state"}, nil)
	memberLimitDesc = prometheus.NewDesc("sluice_pool_member_limit", "A limit of a member's quotas.", []string{"pool", "member", "limit"}, nil)
	memberUseDesc   = prometheus.NewDesc("sluice_pool_member_use", "A member's use in the units of a limit.", []string{"pool", "member", "limit"}, nil)
	memberCacheDesc = prometheus.NewDesc("sluice_pool_member_cache_ratio", "Share of the last minute's prompt tokens that were read from cache.", []string{"pool", "member"}, nil)
)

const (
	memberUp      = "up"
	memberCooling = "cooling"
	memberPaused  = "paused"
	memberDown    = "down"
)

// collectPool sums the quotas of each configured member, since callers can choose the names of models.
func collectPool(metrics chan<- prometheus.Metric, pool api.PoolStatus) {
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, append([]string{pool.Name}, labels...)...)
	}
	for _, queue := range pool.Queues {
		gauge(poolDepthDesc, float64(queue.Depth), queue.Priority)
		gauge(poolOldestDesc, queue.OldestSeconds, queue.Priority)
	}
	members := map[string][]api.MemberStatus{}
	for _, member := range pool.Members {
		members[member.Name] = append(members[member.Name], member)
	}
	for name, quotas := range members {
		current := memberState(quotas)
		for _, state := range []string{memberUp, memberCooling, memberPaused, memberDown} {
			gauge(memberStateDesc, float64(oneIf(state == current)), name, state)
		}
		limits, use, cached := sumQuotas(quotas)
		for limit, used := range use {
			gauge(memberUseDesc, used, name, limit)
			if limits[limit] > 0 {
				gauge(memberLimitDesc, limits[limit], name, limit)
			}
		}
		if input := use["input_tpm"]; input > 0 {
			gauge(memberCacheDesc, cached/input, name)
		}
	}
}

func sumQuotas(quotas []api.MemberStatus) (limits, use map[string]float64, cachedTokens float64) {
	limits, use = map[string]float64{}, map[string]float64{}
	for _, quota := range quotas {
		used := quota.Use.ByName()
		for name, limit := range quota.Limits.ByName() {
			limits[name] += limit
			use[name] += used[name]
		}
		if quota.CacheShare != nil {
			cachedTokens += *quota.CacheShare * quota.Use.InputTPM
		}
	}
	return limits, use, cachedTokens
}

// memberState sums up a member's quotas. One that is idle does not hide that the others are down or cooling down.
func memberState(quotas []api.MemberStatus) string {
	down := func(q api.MemberStatus) bool { return isDown(q.Health) }
	cooling := func(q api.MemberStatus) bool { return !down(q) && !q.CooldownUntil.IsZero() }
	serving := func(q api.MemberStatus) bool {
		return !down(q) && !cooling(q) && q.Use.TPM+float64(q.Use.Concurrency) > 0
	}
	switch {
	case quotas[0].Paused:
		return memberPaused
	case slices.ContainsFunc(quotas, serving):
		return memberUp
	case slices.ContainsFunc(quotas, cooling):
		return memberCooling
	case slices.ContainsFunc(quotas, down):
		return memberDown
	default:
		return memberUp
	}
}
