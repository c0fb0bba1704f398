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

func (d *dispatcher) isDown(endpoint subjects.Endpoint, tenant string) bool {
	return d.group.health.IsDown(d.account, tenant) || d.group.health.IsDown(endpoint, tenant)
}

// Obstacle says what keeps a lane's jobs from running for long. It is nil if any of its quotas can run them.
func (g *Group) Obstacle(lane subjects.Lane) lifecycle.Event {
	return obstacleOf(g.laneMembers(g.node.Config(), lane), lane.Tenant)
}

// Blocked returns filters for the lanes whose members are all down, or closed for long.
func (g *Group) Blocked(ctx context.Context) (filters []subjects.Lane, err error) {
	cfg := g.node.Config()
	for _, queue := range g.backlog.queues() {
		tenants := []string{""}
		for _, m := range g.laneMembers(cfg, queue) {
			err = errors.Join(err, m.dispatcher.limiter.Load(ctx))
			if tenant := g.health.Of(m.endpoint).Tenant; !slices.Contains(tenants, tenant) {
				tenants = append(tenants, tenant)
			}
		}
		for _, queue.Tenant = range tenants {
			serves := func(m member) bool {
				return !m.paused && !m.down && m.dispatcher.obstacle(m.endpoint, queue.Tenant) == nil
			}
			if !slices.ContainsFunc(g.laneMembers(cfg, queue), serves) {
				filters = append(filters, queue)
				break
			}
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
	if len(g.node.Controls.Current().Endpoints) == 0 || lane.InPool() {
		return false
	}
	endpoint := lane.Endpoint()
	return endpoint.Model != "" && g.health.ClosedFor(endpoint, lane.Tenant) > 0
}

// InUse reports whether the last count found any job in a queue.
func (g *Group) InUse() bool { return g.inUse.Load() }
