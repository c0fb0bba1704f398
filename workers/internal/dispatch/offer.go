package dispatch

import (
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

// taker is a quota that may take an offered job.
type taker struct {
	*dispatcher
	// member is nil unless the job is for a pool.
	member *member
	// others counts the queued jobs that the offered one would overtake.
	others int
}

func (t taker) bind(job *subjects.Job) {
	if t.member != nil {
		job.Member = t.member.chosen()
	}
}

// Offer runs a held job that its edge offers, if that keeps nobody waiting, and declines it otherwise. When a
// quota has room for this job and for all that are queued, there is no order to decide, so the job need not pass
// through the stream. The quota is the one in this worker's configuration, whatever the edge's says.
func (g *Group) Offer(job *subjects.Job) {
	defer g.calls.Recover(func() { g.sendDeclined(job) })
	g.node.HeardFrom(job.Edge)
	takers := g.takers(job)
	if len(takers) == 0 {
		g.decline(job)
		return
	}
	takers[0].bind(job)
	room, found := g.calls.Reserve(job)
	if !found {
		g.decline(job)
		return
	}
	// The call is opened before the next signal is handled, since that may be its abort.
	c := g.calls.Open(job, nil, room, takers[0].dispatcher)
	async.Go(func() {
		// The job fails with a reason if it panics again when it comes from the queue.
		defer g.calls.Recover(func() { c.Close(); g.sendDeclined(job) })
		for i, t := range takers {
			if i > 0 {
				t.bind(job)
			}
			permit, probe := t.permitNow(job, t.others)
			if permit == nil {
				continue
			}
			pass, hasRoom := g.TenantLimiters.TakeFor(job)
			if hasRoom {
				c.Dispatcher, c.Pass = t.dispatcher, pass
				c.Run(permit, probe)
				return
			}
			probe.Release()
			t.PassOn(permit)
			break
		}
		c.Close()
		g.decline(job)
	})
}

// takers lists the quotas that an offered job may go to without passing its turn, in the order to ask them.
func (g *Group) takers(job *subjects.Job) (takers []taker) {
	cfg, target, lane := g.router.Current(), job.Listed(), job.Lane()
	if !cfg.Has(target.Provider) || g.node.Paused(lane) || g.router.Gone(target) || g.TenantLimiters.HoldsBack(lane) {
		return nil
	}
	consider := func(d *dispatcher, member *member) {
		others, may := g.backlog.overtaken(d.quota, lane)
		if may && d.ctx.Err() == nil {
			takers = append(takers, taker{d, member, others})
		}
	}
	pool, isPool := cfg.PoolOf(target.Provider)
	if !isPool {
		consider(g.dispatcher(cfg.QuotaOf(target)), nil)
		return takers
	}
	asked := membersToOffer(job, pool.Affinity(), g.candidates(job, pool.Affinity()))
	takers = make([]taker, 0, len(asked))
	for i := range asked {
		consider(asked[i].dispatcher, &asked[i])
	}
	return takers
}

// permitNow takes a permit that starts at once, or returns nil.
func (d *dispatcher) permitNow(job *subjects.Job, others int) (*limiter.Permit, *health.Probe) {
	cost, _ := d.limiter.Estimate(job)
	priority := d.node.Config().RunsAt(job.Priority)
	if d.limiter.ShareWait(priority, cost) > 0 || d.limiter.RestLeft(job, cost) > 0 || d.group.health.ClosedFor(job.Destination(), job.Tenant) > 0 {
		return nil, nil
	}
	permit, _ := d.acquire(limiter.Request{Cost: cost, For: limiter.User{Priority: priority, Tenant: job.Tenant, Quota: d.quota}, Others: others})
	if permit == nil {
		return nil, nil
	}
	assigned, _ := permit.Assign(d.ctx, priority)
	if assigned {
		probe, admitted := d.admit(job, permit)
		if admitted {
			return permit, probe
		}
	}
	permit.Return()
	return nil, nil
}

// decline tells the edge to queue the job or, if it would wait there in vain, what blocks it.
func (g *Group) decline(job *subjects.Job) {
	job.Member = nil
	var obstacle lifecycle.Event
	switch target := job.Listed(); {
	case g.router.Gone(target):
		obstacle, _ = g.router.TargetGone(g.node.Accepting, job) // for a held job it reads nothing, and cannot fail
	case target.IsPool():
		obstacle = obstacleOf(g.fitMembers(job), job.Tenant)
	default:
		obstacle = g.dispatcher(g.router.Current().QuotaOf(target)).obstacle(job.Destination(), job.Tenant)
	}
	reported := g.node.ReportBlocked(job, obstacle)
	if !reported {
		g.sendDeclined(job)
	}
}

// sendDeclined tells the edge to queue the job. If the frame is lost, it does so after a lease.
func (g *Group) sendDeclined(job *subjects.Job) {
	_ = g.node.Bus.SendFrame(job.Edge, &subjects.Frame{Kind: subjects.FrameDeclined, Job: job.ID, Leg: job.Leg})
}

// candidates is fitMembers for an offer. A conversation asks only its home while that is available, so the other
// members need not be looked up.
func (g *Group) candidates(job *subjects.Job, affinity time.Duration) []member {
	cfg, lane, model := g.node.Config(), job.Lane(), job.Listed().Model
	preferred := preferredMembers(cfg, job)
	if job.Conversation != 0 && affinity > 0 && len(preferred) > 0 {
		if home := g.lookUpMembers(cfg, preferred[:1], lane, model, job.ServiceTier()); !home[0].unavailable(affinity) {
			return home
		}
	}
	return g.lookUpMembers(cfg, preferred, lane, model, job.ServiceTier())
}

// membersToOffer lists the members that may take an offered job at once, in the order to ask them.
func membersToOffer(job *subjects.Job, affinity time.Duration, fit []member) []member {
	hasHome := job.Conversation != 0 && affinity > 0
	if !hasHome {
		leastBusyFirst(fit)
	}
	asked := make([]member, 0, len(fit))
	for _, m := range fit {
		if m.Overflow() && hasOrdinaryWithin(fit, *m.OverflowAfter) {
			break
		}
		if m.takes() {
			asked = append(asked, m)
		}
		// A conversation asks only its home, which comes first. If the home is unavailable, it asks all the others.
		hasHome = hasHome && !m.unavailable(affinity)
		if hasHome {
			break
		}
	}
	return asked
}
