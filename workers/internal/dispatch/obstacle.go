package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// obstacle says what keeps a tenant's jobs for an endpoint from running for long, or is nil. While a probe is due
// there is none, since the probe needs one of the jobs.
func (d *dispatcher) obstacle(endpoint subjects.Endpoint, tenant string) lifecycle.Event {
	if down := d.group.health.Obstacle(d.account, tenant); down != nil {
		return down
	}
	if closed := d.limiter.ClosedFor(); closed > d.node.Config().Retry.FallbackAfter {
		return lifecycle.Throttled{For: closed}
	}
	return d.group.health.Obstacle(endpoint, tenant)
}

// Obstacle says what keeps a lane's jobs from running for long. It is nil if any of its quotas can run them.
func (g *Group) Obstacle(lane subjects.Lane) lifecycle.Event {
	var obstacle lifecycle.Event
	for _, d := range g.serving(lane.Quota) {
		obstacle = d.obstacle(lane.Endpoint(), lane.Tenant)
		if obstacle == nil {
			break
		}
	}
	return obstacle
}

// Blocked returns filters for the lanes that no quota can serve for long, or whose provider is being probed.
func (g *Group) Blocked(ctx context.Context) (filters []subjects.Lane, err error) {
	for _, queue := range g.backlog.queues() {
		dispatchers, endpoint := g.serving(queue.Quota), queue.Endpoint()
		for _, d := range dispatchers {
			err = errors.Join(err, d.limiter.Load(ctx))
		}
		isBlockedFor := func(tenant string) bool {
			return !slices.ContainsFunc(dispatchers, func(d *dispatcher) bool {
				return d.obstacle(endpoint, tenant) == nil && !g.health.IsDown(d.account, tenant) && !g.health.IsDown(endpoint, tenant)
			})
		}
		if isBlockedFor("") {
			filters = append(filters, queue)
		} else if tenant := g.health.Of(endpoint).Tenant; isBlockedFor(tenant) {
			queue.Tenant = tenant
			filters = append(filters, queue)
		}
	}
	return filters, err
}

// closed reports whether a lane is paused, or is all for an endpoint that takes no calls now. An account that is
// down closes no lanes: its dispatchers take no permits.
func (g *Group) closed(lane subjects.Lane) bool {
	if g.node.Paused(lane) {
		return true
	}
	if len(g.node.Controls.Current().Endpoints) == 0 {
		return false
	}
	endpoint := lane.Endpoint()
	return endpoint.Model != "" && g.health.ClosedFor(endpoint, lane.Tenant) > 0
}

// InUse reports whether the last count found any job in a queue.
func (g *Group) InUse() bool { return g.inUse.Load() }
