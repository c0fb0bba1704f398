package dispatch

import (
	"cmp"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/quota"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// A pool's lanes are in the schedules of all its members' quotas. So a job is bound to a member only when that
// member has a permit for it.

// refusedPause keeps two dispatchers that are both refused a permit from waking each other without end.
const refusedPause = 5 * time.Millisecond

// access returns the terms on which each quota serves a lane. For one configuration, the quotas and their order
// are always the same.
func (g *Group) access(cfg *config.Config, lane subjects.Lane) (terms []access) {
	if settings, isPool := cfg.PoolOf(subjects.ProviderOf(lane.Quota)); isPool {
		terms = poolAccess(lane, settings.Affinity(), g.laneMembers(cfg, lane))
	} else {
		terms = []access{{quota: routing.QuotasServing(cfg, lane.Quota)[0], open: !g.closed(lane)}}
	}
	heldBack := g.TenantLimiters.HoldsBack(lane)
	for i := range terms {
		terms[i].heldBack = heldBack
	}
	return terms
}

func poolAccess(lane subjects.Lane, affinity time.Duration, members []member) []access {
	key, home := lane.Owner()
	// A branch whose owner is unavailable, or has left the pool, is everyone's.
	owned := slices.ContainsFunc(members, func(m member) bool { return m.Key() == key && !m.unavailable(affinity) })
	// The member that has failed the lane's jobs is left out while any other is available.
	failed := func(m member) bool { return m.Key() == lane.After() }
	others := slices.DeleteFunc(slices.Clone(members), failed)
	hasOthers := slices.ContainsFunc(others, func(m member) bool { return !m.unavailable(affinity) })
	var terms []access
	for _, m := range members {
		next := access{quota: m.dispatcher.quota, open: m.open}
		switch {
		case m.Key() == key:
		case owned && !home, failed(m) && hasOthers:
			next.open = false
		case m.Overflow() && hasOrdinaryWithin(others, *m.OverflowAfter):
			next.borrowAfter = max(*m.OverflowAfter, time.Nanosecond)
		case owned:
			next.borrowAfter = affinity
		}
		// Members can share a quota, which then has the best of their terms.
		same := slices.IndexFunc(terms, func(a access) bool { return a.quota == next.quota })
		if same < 0 {
			terms = append(terms, next)
		} else if !terms[same].open || next.open && next.borrowAfter < terms[same].borrowAfter {
			terms[same] = next
		}
	}
	return terms
}

// hasOrdinaryWithin reports whether a member that is not for overflow will take calls within that time.
func hasOrdinaryWithin(members []member, wait time.Duration) bool {
	return slices.ContainsFunc(members, func(m member) bool { return !m.Overflow() && !m.unavailable(wait) })
}

// contend takes a job from a lane that other quotas serve too, or says how long to wait. It takes no permit for
// later, since another member may have room sooner.
func (d *dispatcher) contend(next turn, cost quota.Cost) time.Duration {
	if wait := d.limiter.RoomIn(cost); wait > 0 {
		return wait
	}
	reserved := d.backlog.reserve(d.quota, next.lane)
	if !reserved {
		return 0
	}
	permit, wait := d.acquire(limiter.Request{Cost: cost, For: next.user})
	spent := permit != nil && d.spend(permit, next)
	reappeared := d.backlog.unreserve(next.lane)
	if reappeared {
		d.group.Wake(next.lane)
	}
	if permit == nil {
		async.Sleep(d.ctx, min(wait, refusedPause))
		return wait - refusedPause
	}
	if !spent {
		d.serve(permit)
	}
	return 0
}

// bind chooses the member for a pool's job, among those that spend this quota. If none of them may take it, the job
// is passed on, and bind returns false.
func (d *dispatcher) bind(message *call.Message, job *subjects.Job) bool {
	fit := d.group.fitMembers(job)
	var takers []member
	for _, m := range untried(fit, job.Tried) {
		// This quota has granted a permit, so it can take the job even if that has used up its day.
		if m.takes() || m.dispatcher == d && m.open {
			takers = append(takers, m)
		}
	}
	takers = d.group.affordable(job, takers)
	owner, home := message.Lane.Owner()
	mine := slices.IndexFunc(takers, func(m member) bool { return m.dispatcher == d && m.Key() == owner })
	if mine < 0 {
		mine = slices.IndexFunc(takers, func(m member) bool { return m.dispatcher == d })
	}
	if mine >= 0 {
		job.Member = takers[mine].chosen()
		return true
	}
	_, weight := d.limiter.Estimate(job)
	d.chargeDiverted(message, weight)
	isUp := func(m member) bool { return !m.down }
	switch {
	case !d.node.Config().Has(job.Listed().Provider) || !d.backlog.serves(d.quota, message.Lane): // that has changed during the pull
		d.HandBack(message, 0)
	case len(fit) == 0:
		why := api.ProviderRemoved.Refuse("the pool %q no longer has a member that can take the request", job.Listed().Provider)
		d.divert(message, job, lifecycle.TargetGone{Why: why})
	case !slices.ContainsFunc(takers, isUp):
		d.divert(message, job, cmp.Or[lifecycle.Event](obstacleOf(fit, job.Tenant), lifecycle.Throttled{}))
	case slices.ContainsFunc(takers, func(m member) bool { return isUp(m) && m.Key() == owner && !home }):
		d.postpone(message) // it is where it should be, and its member has just come back
	default:
		leastBusyFirst(takers)
		go d.group.calls.Open(job, message, nil, d).Redirect(subjects.OwnBranch(takers[slices.IndexFunc(takers, isUp)].Key()))
	}
	return false
}
