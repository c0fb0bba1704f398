package kept

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/subjects"
)

// entry is what has been read of a kept job. It has a record, an outcome or both.
type entry struct {
	record  *subjects.Record
	state   subjects.State
	outcome *subjects.Outcome
}

// errUnknownJob is also what another tenant's job looks like.
var errUnknownJob = api.UnknownJob.Refuse("there is no such job; it may be past jobs.retention")

// lookUp reads all of a job. An empty tenant matches any.
func (h *Handlers) lookUp(id, tenant string) (found entry, err error) {
	if !subjects.IsID("job", id) {
		return found, errUnknownJob
	}
	found.record, err = h.Bus.Record(h.Stages.Running, id, tenant)
	if err == nil {
		tenant = found.record.Tenant
		found.state, err = h.Bus.State(h.Stages.Running, id)
	}
	if err == nil || errors.Is(err, subjects.ErrNotFound) {
		found.outcome, err = h.Bus.Outcome(h.Stages.Running, id, tenant)
	}
	// The job may have got its last input, and ended, between the two reads.
	if err == nil && found.record != nil && len(found.record.Inputs) > 0 && found.state.ReadyAt.IsZero() {
		found.state, err = h.Bus.State(h.Stages.Running, id)
	}
	return found, found.check(err)
}

// lookUpEnd reads a job's outcome, and its record only if it has none.
func (h *Handlers) lookUpEnd(id, tenant string) (found entry, err error) {
	if !subjects.IsID("job", id) {
		return found, errUnknownJob
	}
	found.outcome, err = h.Bus.Outcome(h.Stages.Running, id, tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		found.record, err = h.Bus.Record(h.Stages.Running, id, tenant)
	}
	return found, found.check(err)
}

func (j entry) check(err error) error {
	if !errors.Is(err, subjects.ErrNotFound) {
		return err
	} else if j.record == nil {
		return errUnknownJob
	}
	return nil
}

func (j entry) label() *subjects.Label {
	if j.outcome != nil {
		return &j.outcome.Label
	}
	return &j.record.Label
}

func (j entry) status() api.JobStatus {
	switch {
	case j.outcome != nil:
		return j.outcome.Status
	case j.state.Worker != "" || j.state.Intent != "":
		return api.Running
	case len(j.record.Inputs) > 0 && j.state.ReadyAt.IsZero():
		return api.Waiting
	default:
		return api.Queued
	}
}

// current is an unfinished job as it stands now, and its queue message.
func (j entry) current() subjects.Queued {
	job := j.record.Job
	if j.state.Revision == 0 {
		return subjects.Queued{Job: &job, Seq: j.record.Seq}
	}
	job = j.state.Apply(job)
	job.Member = j.state.RunningOn()
	return subjects.Queued{Job: &job, Seq: j.state.Seq}
}

// view is the job as the API shows it, without what would take another read.
func (j entry) view() api.Job {
	if j.outcome != nil {
		job := jobs.DescribeEnded(j.outcome)
		job.Erased = j.record != nil && j.record.Erased
		return job
	}
	job := jobs.Describe(j.label(), j.status())
	job.Erased = j.record.Erased
	now := j.current()
	job.Provider, job.Model, job.Attempts = now.Current().Provider, now.Current().Model, now.Attempts
	job.Tier = now.Listed().Tier
	job.ExpiresAt = new(now.ExpiresAt.Truncate(time.Millisecond))
	switch job.Status {
	case api.Running:
		job.Attempts++
	case api.Waiting:
		job.MissingInputs = j.record.Inputs
	}
	return job
}

// describe is view with the answer, the missing inputs or the place in the queue.
func (h *Handlers) describe(c *web.Ctx, found entry) (job api.Job, err error) {
	job = found.view()
	switch {
	case job.Status == api.Waiting:
		job.MissingInputs, err = h.Bus.MissingInputs(h.Stages.Running, job.ID, found.record.Inputs)
	case job.Status == api.Running && found.state.Intent != "":
		if intent, failed := h.Bus.Intent(h.Stages.Running, found.state.Intent); failed == nil { // it may have ended just now
			job.RemoteBatch = intent.Remote
		}
	case job.Status == api.Queued && !found.current().Batched():
		job.QueuePosition, job.EstimatedStart = h.Forecast(h.Stages.Running, c.Config, found.current())
	case found.outcome != nil && found.outcome.Response != nil:
		if found.record != nil {
			found.record.Body = nil // a wait for room must not hold on to the prompt
		}
		var body []byte
		body, err = h.answerOf(c, found.outcome)
		if errors.Is(err, relay.ErrErased) {
			job.Erased, err = true, nil
		} else if err == nil {
			job.Response = &api.Response{StatusCode: found.outcome.Response.StatusCode, Body: api.AsJSON(body)}
		}
	}
	return job, err
}
