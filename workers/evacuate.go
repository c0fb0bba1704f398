package workers

import (
	"context"
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// A quota that grants no permits pulls nothing. So its queue is read by sequence, without taking
// anything, for the jobs that should not wait there.

// obstacle says why jobs should leave a quota: outage is set if its provider is down, and closed if it
// is or if the quota is closed for long. While a probe is due they stay, since it needs one of them.
func (d *dispatcher) obstacle() (outage *api.Refusal, closed bool) {
	if d.w.untilProbe(d.provider) > 0 {
		return api.ProviderDown.Refuse("the provider %q is down (%s)", d.provider, d.w.health(d.provider).Reason), true
	}
	return nil, d.gate.closedFor() > d.w.Settings.Current().Retry.FallbackAfter
}

// blockedFrame tells a held job's edge to move it on or fail it, and is nil if it is to wait.
func (d *dispatcher) blockedFrame(job *subjects.Job) *subjects.Frame {
	outage, closed := d.obstacle()
	if !closed || outage == nil && !job.HasNext() || d.w.controls.Current().Paused(job.Lane()) {
		return nil
	}
	frame := &subjects.Frame{Kind: subjects.FrameBlocked, Job: job.ID, Leg: job.Leg}
	if outage != nil {
		frame.Ending = &subjects.Ending{Error: outage.JobError()}
	}
	return frame
}

// evacuation is how far the keeper has read a closed quota's queue.
type evacuation struct {
	after uint64
	began time.Time
}

// evacuate reads on in every closed quota, for a short time each. Now and then it starts over, for the
// jobs that were running or paused when it passed them.
func (w *Worker) evacuate(ctx context.Context, progress map[string]evacuation) error {
	var failed error
	for _, d := range w.allDispatchers() {
		if !d.gate.isLoaded() {
			failed = errors.Join(failed, d.gate.load(ctx))
		}
		if _, closed := d.obstacle(); !closed {
			if !w.health(d.provider).Down() {
				delete(progress, d.quota)
			}
			continue
		}
		reached := progress[d.quota]
		finished, err := d.evacuate(ctx, &reached.after)
		if reached.began.IsZero() {
			reached.began = time.Now()
		} else if finished && time.Since(reached.began) > w.Settings.Current().Jobs.Lease {
			reached = evacuation{}
		}
		progress[d.quota], failed = reached, errors.Join(failed, err)
	}
	return failed
}

func (d *dispatcher) evacuate(ctx context.Context, after *uint64) (finished bool, err error) {
	deadline := time.Now().Add(busyTick)
	for queued, err := range d.w.Bus.ScanQueue(ctx, subjects.Lane{Quota: d.quota}, *after) {
		if _, closed := d.obstacle(); err != nil || !closed || time.Now().After(deadline) {
			return false, err
		}
		switch frame := d.blockedFrame(queued.Job); {
		case frame != nil && queued.Held():
			err = d.w.Bus.SendFrame(queued.Edge, frame)
		case frame != nil && queued.HasNext():
			err = d.w.moveQueued(ctx, queued)
		}
		if err != nil {
			return false, err
		}
		*after = queued.Seq
	}
	return true, nil
}
