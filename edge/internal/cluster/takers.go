package cluster

import (
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// queuedModel is the model in the name of a pool's queue. It is "*" where too many model names share one.
func queuedModel(lane subjects.Lane) string {
	_, model, _ := strings.Cut(lane.Quota, "/")
	return model
}

// quotaOf names the quota that a member spends on the jobs of a pool's lane.
func quotaOf(cfg *config.Config, member config.Member, lane subjects.Lane) string {
	return cfg.QuotaName(member.Provider, member.ModelFor(queuedModel(lane)))
}

// quotasOf names the members' quotas, each once.
func quotasOf(cfg *config.Config, members []config.Member, lane subjects.Lane) []string {
	quotas := make([]string, len(members))
	for i, member := range members {
		quotas[i] = quotaOf(cfg, member, lane)
	}
	slices.Sort(quotas)
	return slices.Compact(quotas)
}

// takers returns the members that are neither paused nor down for a lane of their pool, or for a filter of lanes.
func (s *snapshot) takers(pool config.Pool, lane subjects.Lane) []config.Member {
	isDown := func(level subjects.Endpoint) bool {
		health := s.controls.HealthOf(level)
		return health.State(s.now) == subjects.Down && (lane.Tenant == "" || health.Tenant == "" || health.Tenant == lane.Tenant)
	}
	return slices.DeleteFunc(slices.Clone(pool.Members), func(m config.Member) bool {
		endpoint := subjects.Endpoint{Provider: m.Provider, Model: m.ModelFor(queuedModel(lane))}
		paused := s.controls.Paused(subjects.Lane{Quota: m.Provider, Priority: lane.Priority, Tenant: lane.Tenant})
		return paused || isDown(endpoint.Account()) || isDown(endpoint)
	})
}

// fitTakers returns the takers, without those that have failed the lane's jobs or cannot carry them.
func (s *snapshot) fitTakers(cfg *config.Config, pool config.Pool, lane subjects.Lane) []config.Member {
	return slices.DeleteFunc(s.takers(pool, lane), func(m config.Member) bool {
		return m.Key() == lane.After() || lane.Unfit().Has(cfg.Providers[m.Provider].Kind())
	})
}

// awaitedQuotas names the quotas that the jobs in a branch of a pool's queue wait for: that of the branch's owner, or else
// those of the members that would take them first. There is always one.
func (s *snapshot) awaitedQuotas(cfg *config.Config, pool config.Pool, branch subjects.Lane) []string {
	members := s.fitTakers(cfg, pool, branch)
	if len(members) == 0 {
		members = slices.Clone(pool.Members)
	}
	owner, _ := branch.Owner()
	if i := slices.IndexFunc(members, func(m config.Member) bool { return m.Key() == owner }); i >= 0 {
		return []string{quotaOf(cfg, members[i], branch)}
	}
	if slices.ContainsFunc(members, func(m config.Member) bool { return !m.Overflow() }) {
		members = slices.DeleteFunc(members, config.Member.Overflow)
	}
	return quotasOf(cfg, members, branch)
}
