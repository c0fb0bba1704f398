package dispatch

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/config"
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

// Obstacle says what keeps a queued job from running for long, or is nil. blocked is false if its lane is being served.
func (g *Group) Obstacle(queued subjects.Queued) (obstacle lifecycle.Event, blocked bool) {
	cfg, lane := g.node.Config(), queued.Lane()
	if obstacle := obstacleOf(g.laneMembers(cfg, lane), lane.Tenant); obstacle != nil {
		return obstacle, true
	}
	if g.probesHoldAllSlots(cfg, lane) {
		return g.health.Obstacle(queued.Destination(), lane.Tenant), true
	}
	return nil, false
}

// probesHoldAllSlots reports whether a lane's quota has no slot left beside its open probes. In a lane that several
// models share, the dispatcher then cannot pull the jobs that should move on, however long a probe hangs.
func (g *Group) probesHoldAllSlots(cfg *config.Config, lane subjects.Lane) bool {
	if lane.InPool() {
		return false
	}
	d, probes := g.laneMembers(cfg, lane)[0].dispatcher, 0
	for endpoint, health := range g.node.Controls.Current().Endpoints {
		if health.Down() && health.Prober != "" && cfg.QuotaName(endpoint.Provider, endpoint.Model) == d.quota {
			probes++
		}
	}
	slots := d.limiter.Slots()
	return slots > 0 && probes >= slots
}

// Blocked returns filters for the lanes whose members are all down, closed for long, or busy with probes.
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
		for _, tenant := range tenants {
			queue.Tenant = tenant
			serves := func(m member) bool {
				return !m.paused && !m.down && m.dispatcher.obstacle(m.endpoint, queue.Tenant) == nil
			}
			if !slices.ContainsFunc(g.laneMembers(cfg, queue), serves) || g.probesHoldAllSlots(cfg, queue) {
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
