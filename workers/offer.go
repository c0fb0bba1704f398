package workers

import (
	"github.com/sluice-llm/sluice/subjects"
)

// consider runs a held job that its edge offers, if that keeps nobody waiting, and declines it otherwise.
// When the quota has room for this job and for all that are queued there is no order to decide, so
// the job need not pass through the stream.
func (d *dispatcher) consider(job *subjects.Job) {
	others, may := d.lanes.overtaken(job.Lane())
	may = may && d.ctx.Err() == nil && d.w.providers[d.provider] != nil && !d.w.controls.Current().Paused(job.Lane())
	if !may || !d.w.reserve() {
		d.decline(job)
		return
	}
	// The call is registered before the next signal is heard, which may be its abort.
	c := d.newCall(job, nil, job.Lane())
	go func() {
		if c.permit = d.permitNow(job, others); c.permit == nil {
			c.close()
			d.decline(job)
			return
		}
		c.run()
	}()
}

func (d *dispatcher) permitNow(job *subjects.Job, others int) *permit {
	cost, _ := d.gate.estimate(job)
	priority := d.w.Settings.Current().Priorities[d.w.rank(job.Priority)]
	var p *permit
	if d.w.untilProbe(d.provider) == 0 && d.gate.shareBlockage(priority) == 0 {
		p, _, _ = d.gate.take(d.ctx, cost, 0, others)
	}
	if p == nil {
		d.w.unreserve()
		return nil
	}
	if ok, _ := d.gate.takeShare(d.ctx, p, priority); !ok || !d.w.clearToCall(d.provider, p) {
		d.giveBack(p)
		return nil
	}
	return p
}

// decline says so if the job would wait in vain, so that its edge can move it on at once.
func (d *dispatcher) decline(job *subjects.Job) {
	frame := &subjects.Frame{Kind: subjects.FrameDeclined, Job: job.ID, Leg: job.Leg}
	if blocked := d.blockedFrame(job); blocked != nil {
		frame = blocked
	}
	_ = d.w.Bus.SendFrame(job.Edge, frame) // if it is lost, the edge queues the job after a lease
}
