package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lifecycle"
)

// obstacle says what keeps the quota from running jobs for long, or is nil. While a probe is due there is
// none, since the probe needs one of the jobs.
func (d *dispatcher) obstacle() lifecycle.Event {
	if d.group.health.UntilProbe(d.provider) > 0 {
		reason := d.group.health.Of(d.provider).Reason
		return lifecycle.EndpointDown{Why: api.ProviderDown.Refuse("the provider %q is down (%s)", d.provider, reason)}
	}
	if closed := d.limiter.ClosedFor(); closed > d.node.Config().Retry.FallbackAfter {
		return lifecycle.Throttled{For: closed}
	}
	return nil
}

// Obstacle says what keeps a queue's jobs from running for long. It is nil if any of its quotas can run them.
func (g *Group) Obstacle(queue string) lifecycle.Event {
	var obstacle lifecycle.Event
	for _, d := range g.serving(queue) {
		obstacle = d.obstacle()
		if obstacle == nil {
			break
		}
	}
	return obstacle
}

// Blocked lists the queues with jobs that have an obstacle, or will have one again if a probe fails.
func (g *Group) Blocked(ctx context.Context) (queues []string, err error) {
	for _, queue := range g.backlog.queues() {
		dispatchers := g.serving(queue)
		for _, d := range dispatchers {
			err = errors.Join(err, d.limiter.Load(ctx))
		}
		isOpen := func(d *dispatcher) bool { return d.obstacle() == nil && !g.health.Of(d.provider).Down() }
		if !slices.ContainsFunc(dispatchers, isOpen) {
			queues = append(queues, queue)
		}
	}
	return queues, err
}

// InUse reports whether the last count found any job in a queue.
func (g *Group) InUse() bool { return g.inUse.Load() }
