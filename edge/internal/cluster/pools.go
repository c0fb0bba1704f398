package cluster

import (
	"maps"
	"slices"
	"strings"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects"
)

// pools describes the configured pools. The status must have its priorities and quotas.
func (s *snapshot) pools(cfg *config.Config, status api.Status, waiting map[string]depths) []api.PoolStatus {
	var pools []api.PoolStatus
	for _, name := range slices.Sorted(maps.Keys(cfg.Pools)) {
		marked := config.Target{Pool: name}.Name()
		pool := api.PoolStatus{Name: name, Paused: s.controls.Paused(subjects.Lane{Quota: marked}), Queues: waiting[marked].list(status.Priorities)}
		for _, member := range cfg.Pools[name].Members {
			models := modelsByQuota(cfg, name, member, status.Quotas)
			for _, quota := range slices.Sorted(maps.Keys(models)) {
				pool.Members = append(pool.Members, s.memberStatus(cfg, member, quota, models[quota]))
			}
		}
		pools = append(pools, pool)
	}
	return pools
}

// modelsByQuota maps each quota that a member spends for its pool to the model, or to nothing if there can be several.
// A member whose quotas are not known yet has one with no name.
func modelsByQuota(cfg *config.Config, pool string, member config.Member, inUse []api.QuotaStatus) map[string]string {
	if member.Model != "" {
		return map[string]string{cfg.QuotaName(member.Provider, member.Model): member.Model}
	}
	models := map[string]string{}
	named, byPattern := cfg.PoolModels(pool)
	for _, model := range named {
		quota := cfg.QuotaName(member.Provider, model)
		if _, shared := models[quota]; shared {
			model = ""
		}
		models[quota] = model
	}
	for _, quota := range inUse {
		_, model, _ := strings.Cut(quota.Name, "/")
		switch {
		case !byPattern || quota.Provider != member.Provider:
		case model == "" || model == "*":
			models[quota.Name] = ""
		case cfg.SendsTo(model, pool):
			models[quota.Name] = model
		}
	}
	if len(models) == 0 {
		models[""] = ""
	}
	return models
}

func (s *snapshot) memberStatus(cfg *config.Config, member config.Member, quota, model string) api.MemberStatus {
	status := api.MemberStatus{
		Name: strings.TrimSuffix(member.Key(), "/"), Provider: member.Provider, Model: model, Quota: quota, Overflow: member.Overflow(),
		Health: describeHealth(s.controls.Health[member.Provider], s.now), Paused: s.controls.Paused(subjects.Lane{Quota: member.Provider}),
	}
	if quota == "" {
		return status
	}
	spent, endpoint := s.quotaStatus(cfg, quota), subjects.Endpoint{Provider: member.Provider, Model: model}
	status.Limits, status.Use = spent.Limits, spent.Use
	if use := s.use[quota]; use.Input > 0 {
		status.CacheShare = new(use.CacheRead / use.Input)
	}
	if until := s.opens(quota, endpoint); until.After(s.now) {
		status.CooldownUntil = until
	}
	switch health := s.controls.Endpoints[endpoint]; {
	case isDown(status.Health):
	case health.Down():
		status.Health = describeHealth(health, s.now)
	case model == "" && spent.Outage != nil:
		status.Health = api.Health{State: string(subjects.Down), Since: spent.Outage.Since, Reason: spent.Outage.Reason}
	case model == "":
		status.DownModels = s.downModels(cfg, quota)
	}
	return status
}

// downModels lists a quota's models that are down on the standard tier.
func (s *snapshot) downModels(cfg *config.Config, quota string) []string {
	var models []string
	for endpoint, health := range s.controls.Endpoints {
		if endpoint.Tier == "" && health.State(s.now) == subjects.Down && cfg.QuotaName(endpoint.Provider, endpoint.Model) == quota {
			models = append(models, endpoint.Model)
		}
	}
	slices.Sort(models)
	return models
}
