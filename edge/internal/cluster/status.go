package cluster

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// Status describes the queues, quotas and processes now.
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
	depths := map[string]map[subjects.Lane]int{} // by quota, and then by a filter for one priority and branch
	for lane, count := range s.waiting {
		if depths[lane.Quota] == nil {
			depths[lane.Quota] = map[subjects.Lane]int{}
		}
		lane.Tenant = ""
		depths[lane.Quota][lane] += count
	}
	names := slices.Concat(cfg.FixedQuotas(), slices.Collect(maps.Keys(depths)), slices.Collect(maps.Keys(s.states)), slices.Collect(maps.Keys(s.use)))
	for name, override := range s.controls.Overrides {
		if override != (api.Limits{}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, _, configured := cfg.QuotaLimits(name); !configured && depths[name] == nil {
			continue
		}
		quota := s.quotaStatus(cfg, name)
		quota.Queues, err = v.queues(ctx, s, status.Priorities, depths[name])
		if err != nil {
			return status, err
		}
		status.Quotas = append(status.Quotas, quota)
	}
	lostOwners, err := v.lostOwnersNotes(ctx)
	if err != nil {
		return status, err
	}
	status.Notes = append(status.Notes, lostOwners...)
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
	status.Use.RPD, _ = limits.Daily(&sources.State.Meter, s.now)
	status.DebtSeconds = limits.Debt(&sources.State.Meter, status.Limits, s.now).Seconds()
	describeCounting(&status, cfg.Providers[provider].TokenCounting, use)
	if until := sources.State.CooldownUntil; until.After(s.now) {
		status.CooldownUntil = &until
	}
	status.Outage = s.outage(cfg, name)
	return status
}

// queues has the configured priorities, and any other that still has jobs.
func (v *View) queues(ctx context.Context, s *snapshot, priorities []string, depths map[subjects.Lane]int) ([]api.QueueDepth, error) {
	byPriority := map[string]api.QueueDepth{}
	for filter, depth := range depths {
		age, err := v.oldest(ctx, s, filter)
		if err != nil {
			return nil, err
		}
		sum := byPriority[filter.Priority]
		byPriority[filter.Priority] = api.QueueDepth{Depth: sum.Depth + depth, OldestSeconds: max(sum.OldestSeconds, age.Seconds())}
	}
	former := slices.DeleteFunc(slices.Sorted(maps.Keys(byPriority)), func(name string) bool { return slices.Contains(priorities, name) })
	var queues []api.QueueDepth
	for _, priority := range slices.Concat(priorities, former) {
		queue := byPriority[priority]
		queue.Priority = priority
		queues = append(queues, queue)
	}
	return queues, nil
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
