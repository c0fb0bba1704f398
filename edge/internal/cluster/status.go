package cluster

import (
	"context"
	"maps"
	"math"
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// Status describes the queues, quotas, pools and processes now.
func (v *View) Status(ctx context.Context, cfg *config.Config) (api.Status, error) {
	if err := v.Controls.Refresh(ctx); err != nil {
		return api.Status{}, err
	}
	s, err := v.takeSnapshot(ctx)
	if err != nil {
		return api.Status{}, err
	}
	status := api.Status{At: s.now, Workers: len(s.workers), Pauses: append([]api.Pause{}, s.controls.Pauses...), Quotas: []api.QuotaStatus{}}
	status.Storage = v.Bus.Storage()
	status.Providers = s.providers(cfg)
	status.Processes, status.Notes = listProcesses(v.Processes.Live(), s.workers)
	for _, priority := range cfg.Priorities {
		status.Priorities = append(status.Priorities, priority.Name)
	}
	status.Notes = append(status.Notes, upgradeNotes(cfg, status.Processes)...)
	waiting, err := v.backlog(ctx, cfg, s)
	if err != nil {
		return status, err
	}
	names := slices.Concat(cfg.FixedQuotas(), slices.Collect(maps.Keys(waiting.quotas)), slices.Collect(maps.Keys(s.states)), slices.Collect(maps.Keys(s.use)))
	for name, override := range s.controls.Overrides {
		if override != (api.Limits{}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, _, configured := cfg.QuotaLimits(name); !configured && waiting.quotas[name] == nil {
			continue
		}
		quota := s.quotaStatus(cfg, name)
		quota.Queues = waiting.quotas[name].list(status.Priorities)
		status.Quotas = append(status.Quotas, quota)
	}
	status.Notes = append(status.Notes, priceNotes(cfg, &status)...)
	status.Pools = s.pools(cfg, status, waiting.pools)
	s.explainWaits(cfg, &status)
	if err := v.describeBatchTier(ctx, s, &status); err != nil {
		return status, err
	}
	lostOwners, err := v.lostOwnersNotes(ctx)
	if err != nil {
		return status, err
	}
	status.Notes = append(status.Notes, lostOwners...)
	if err := v.addWebhooks(ctx, cfg, &status); err != nil {
		return status, err
	}
	status.UsageBacklog, err = v.Bus.UsageBacklog(ctx)
	return status, err
}

// QuotaStatus describes one quota, even one that no job has used yet.
func (v *View) QuotaStatus(ctx context.Context, cfg *config.Config, name string) (api.QuotaStatus, error) {
	status, err := v.Status(ctx, cfg)
	if err != nil {
		return api.QuotaStatus{}, err
	}
	if i := slices.IndexFunc(status.Quotas, func(q api.QuotaStatus) bool { return q.Name == name }); i >= 0 {
		return status.Quotas[i], nil
	}
	empty := &snapshot{now: status.At, controls: v.Controls.Current()}
	unused := empty.quotaStatus(cfg, name)
	unused.Queues = []api.QueueDepth{}
	return unused, nil
}

func (s *snapshot) quotaStatus(cfg *config.Config, name string) api.QuotaStatus {
	sources, use, provider := s.sources(cfg, name), s.use[name], subjects.ProviderOf(name)
	status := api.QuotaStatus{
		Name: name, Provider: provider, Limits: sources.InForce(s.now), Sources: sources.Origins(s.now),
		Use:    api.Limits{RPM: use.Requests, TPM: use.Input + use.Output, InputTPM: use.Input, OutputTPM: use.Output, Concurrency: use.Running},
		Paused: s.controls.Paused(subjects.Lane{Quota: name}),
	}
	charged := use.Charged
	status.Charged = api.Limits{RPM: math.Round(charged.Requests), TPM: math.Round(charged.Tokens), InputTPM: math.Round(charged.Input), OutputTPM: math.Round(charged.Output)}
	status.Use.RPD, _ = limits.Daily(&sources.State.Meter, s.now)
	status.DebtSeconds = limits.Debt(&sources.State.Meter, status.Limits, s.now).Seconds()
	describeCounting(&status, cfg.Providers[provider].TokenCounting, use)
	if until := sources.State.CooldownUntil; until.After(s.now) {
		status.CooldownUntil = &until
	}
	status.Outage = s.outage(cfg, name)
	return status
}
