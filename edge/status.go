package edge

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/limits"
	"github.com/sluice-llm/sluice/subjects"
)

// picture is the queue, the quotas and the workers at about one moment.
type picture struct {
	now      time.Time
	controls *subjects.Controls
	states   map[string]subjects.Quota
	workers  int
	use      map[string]subjects.QuotaUse
	// waiting leaves out the messages that workers have taken, which are in taken.
	waiting map[subjects.Lane]int
	taken   map[uint64]subjects.Lane
}

func (e *Edge) takePicture(ctx context.Context, pulses []subjects.Heartbeat) (*picture, error) {
	census, err := e.Bus.Census(ctx)
	if err != nil {
		return nil, err
	}
	p := &picture{
		now: census.Now, controls: e.controls.Current(), workers: len(pulses),
		use: map[string]subjects.QuotaUse{}, waiting: census.Lanes, taken: map[uint64]subjects.Lane{},
	}
	for _, pulse := range pulses {
		for quota, use := range pulse.Quotas {
			sum := p.use[quota]
			p.use[quota] = subjects.QuotaUse{
				Running: sum.Running + use.Running, Requests: sum.Requests + use.Requests, Input: sum.Input + use.Input, Output: sum.Output + use.Output,
			}
		}
		for _, use := range pulse.Lanes {
			if p.waiting[use.Lane] -= len(use.Taken); p.waiting[use.Lane] <= 0 {
				delete(p.waiting, use.Lane)
			}
			for _, seq := range use.Taken {
				p.taken[seq] = use.Lane
			}
		}
	}
	p.states, err = e.Bus.Quotas(ctx)
	return p, err
}

func (e *Edge) sources(p *picture, quota string) limits.Sources {
	_, configured, _ := e.Settings.Current().QuotaLimits(quota)
	return limits.Sources{Override: p.controls.Overrides[quota], Configured: configured, State: new(p.states[quota])}
}

func (e *Edge) getStatus(c *fiber.Ctx, _ caller) error {
	status, err := e.status(e.holding)
	if err != nil {
		return err
	}
	return c.JSON(status)
}

func (e *Edge) status(ctx context.Context) (api.Status, error) {
	if err := e.controls.Refresh(ctx); err != nil {
		return api.Status{}, err
	}
	p, err := e.takePicture(ctx, e.roster.Poll(ctx))
	if err != nil {
		return api.Status{}, err
	}
	status := api.Status{At: p.now, Workers: p.workers, Pauses: append([]api.Pause{}, p.controls.Pauses...), Quotas: []api.QuotaStatus{}}
	for _, priority := range e.Settings.Current().Priorities {
		status.Priorities = append(status.Priorities, priority.Name)
	}
	depths := map[string]map[string]int{}
	for lane, count := range p.waiting {
		if depths[lane.Quota] == nil {
			depths[lane.Quota] = map[string]int{}
		}
		depths[lane.Quota][lane.Priority] += count
	}
	names := slices.Concat(e.Settings.Current().FixedQuotas(), slices.Collect(maps.Keys(depths)), slices.Collect(maps.Keys(p.states)), slices.Collect(maps.Keys(p.use)))
	for name, override := range p.controls.Overrides {
		if override != (api.Limits{}) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if _, _, configured := e.Settings.Current().QuotaLimits(name); !configured && depths[name] == nil {
			continue
		}
		quota := e.quotaStatus(p, name)
		if quota.Queues, err = e.queues(ctx, p, name, status.Priorities, depths[name]); err != nil {
			return status, err
		}
		status.Quotas = append(status.Quotas, quota)
	}
	status.UsageBacklog, err = e.Bus.UsageBacklog(ctx)
	return status, err
}

func (e *Edge) quotaStatus(p *picture, name string) api.QuotaStatus {
	sources, use, provider := e.sources(p, name), p.use[name], subjects.ProviderOf(name)
	status := api.QuotaStatus{
		Name: name, Provider: provider, Limits: sources.InForce(p.now), Sources: sources.Origins(p.now),
		Use:    api.Limits{RPM: use.Requests, TPM: use.Input + use.Output, InputTPM: use.Input, OutputTPM: use.Output, Concurrency: use.Running},
		Paused: p.controls.Paused(subjects.Lane{Quota: name}),
	}
	status.Use.RPD, _ = limits.Daily(&sources.State.Meter, p.now)
	if until := sources.State.CooldownUntil; until.After(p.now) {
		status.CooldownUntil = &until
	}
	if health := p.controls.Health[provider]; health.Down() {
		status.Outage = &api.Outage{Since: health.DownSince, Reason: health.Reason}
	}
	return status
}

// queues has the configured priorities, and any other that still has jobs.
func (e *Edge) queues(ctx context.Context, p *picture, quota string, priorities []string, depths map[string]int) ([]api.QueueDepth, error) {
	former := slices.DeleteFunc(slices.Sorted(maps.Keys(depths)), func(name string) bool { return slices.Contains(priorities, name) })
	var queues []api.QueueDepth
	for _, priority := range slices.Concat(priorities, former) {
		queue := api.QueueDepth{Priority: priority, Depth: depths[priority]}
		if queue.Depth > 0 {
			for queued, err := range e.Bus.ScanQueue(ctx, subjects.Lane{Quota: quota, Priority: priority}, 0) {
				if err != nil {
					return nil, err
				}
				if _, running := p.taken[queued.Seq]; !running {
					queue.OldestSeconds = max(0, p.now.Sub(queued.QueuedAt).Seconds())
					break
				}
			}
		}
		queues = append(queues, queue)
	}
	return queues, nil
}
