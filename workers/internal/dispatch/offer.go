package dispatch

import (
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
)

// Offer runs a held job that its edge offers, if that keeps nobody waiting, and declines it otherwise. When the
// quota has room for this job and for all that are queued, there is no order to decide, so the job need not pass
// through the stream. The quota is the one in this worker's configuration, whatever the edge's says.
func (g *Group) Offer(job *subjects.Job) {
	defer g.calls.Recover(func() { g.sendDeclined(job) })
	g.node.HeardFrom(job.Edge)
	cfg, target := g.router.Current(), job.Current()
	d := g.dispatcher(cfg.QuotaOf(target))
	others, may := g.backlog.overtaken(d.quota, job.Lane())
	if !may || d.ctx.Err() != nil || cfg.Client(target.Provider) == nil || g.node.Paused(job.Lane()) || g.router.Gone(target) {
		d.decline(job)
		return
	}
	room, found := g.calls.Reserve(job)
	if !found {
		d.decline(job)
		return
	}
	// The call is opened before the next signal is handled, since that may be its abort.
	c := g.calls.Open(job, nil, room, d)
	go func() {
		// The job fails with a reason if it panics again when it comes from the queue.
		defer g.calls.Recover(func() { c.Close(); g.sendDeclined(job) })
		permit, probe := d.permitNow(job, others)
		if permit == nil {
			c.Close()
			d.decline(job)
			return
		}
		c.Run(permit, probe)
	}()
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
func (d *dispatcher) decline(job *subjects.Job) {
	obstacle := d.obstacle(job.Destination(), job.Tenant)
	if d.group.router.Gone(job.Current()) {
		obstacle, _ = d.group.router.TargetGone(d.ctx, job) // for a held job it reads nothing, and cannot fail
	}
	reported := d.node.ReportBlocked(job, obstacle)
	if !reported {
		d.group.sendDeclined(job)
	}
}

// sendDeclined tells the edge to queue the job. If the frame is lost, it does so after a lease.
func (g *Group) sendDeclined(job *subjects.Job) {
	_ = g.node.Bus.SendFrame(job.Edge, &subjects.Frame{Kind: subjects.FrameDeclined, Job: job.ID, Leg: job.Leg})
}
