package kept

import (
	"cmp"
	"errors"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// bulkAction is what a request does to many jobs. A dry run only chooses.
type bulkAction struct {
	// usualStatus is the filter's status unless the request names one.
	usualStatus api.JobStatus
	// choose returns the job with all that act needs of it, or errSkipped.
	choose func(entry) (entry, error)
	act    func(entry) error
}

var errSkipped = errors.New("the job cannot be acted on")

func (h *Handlers) CancelJobs(c *web.Ctx, who access.Caller) error {
	return h.inBulk(c, who, bulkAction{
		choose: func(job entry) (entry, error) {
			if job.outcome != nil {
				return job, errSkipped
			}
			return job, nil
		},
		act: func(job entry) error {
			_, err := h.Jobs.End(h.Stages.Running, job.record.Job, lifecycle.ErrCancelled)
			return err
		},
	})
}

func (h *Handlers) RetryJobs(c *web.Ctx, who access.Caller) error {
	return h.inBulk(c, who, bulkAction{
		usualStatus: api.Failed,
		choose: func(job entry) (entry, error) {
			if job.outcome == nil || job.outcome.Status == api.Succeeded {
				return job, errSkipped
			}
			retried, err := h.Bus.HasRecord(h.Stages.Running, retryID(job.outcome.ID), job.outcome.Tenant)
			if retried || err != nil {
				return job, cmp.Or(err, errSkipped)
			}
			found, err := h.lookUp(job.outcome.ID, job.outcome.Tenant)
			if err == nil {
				err = h.checkRetry(c.Config, found, who)
			}
			return found, skipIfUnfit(err)
		},
		act: func(job entry) error {
			_, err := h.retry(job, who)
			return skipIfUnfit(err)
		},
	})
}

// skipIfUnfit keeps a job that is gone or cannot run again from failing the whole request.
func skipIfUnfit(err error) error {
	if why := jobs.Explain(err); err != nil && (why.Code == api.WrongState || why.Code == api.UnknownJob) {
		return errSkipped
	}
	return err
}

// inBulk acts on every job that matches the query and that the action chooses. It is safe to repeat after an error.
func (h *Handlers) inBulk(c *web.Ctx, who access.Caller, action bulkAction) error {
	q := c.NewQuery()
	q.Only(append([]string{"dry_run", "as_of"}, filterNames...)...)
	dryRun := q.Flag("dry_run")
	moment, bounded := subjects.ParseMoment(c.Query("as_of"))
	if !bounded && c.Query("as_of") != "" {
		q.Refuse("as_of", "must be what a dry run has answered")
	}
	f, err := readFilter(c, q, who)
	if err != nil {
		return err
	}
	// Filters sent in a body would be ignored, and the change would hit every job.
	if err := c.ReadJSON(&struct{}{}); err != nil {
		return api.InvalidRequest.Refuse("filters go in the query, not in a body")
	}
	f.status = cmp.Or(f.status, action.usualStatus)
	if dryRun && !bounded {
		moment, err = h.Bus.CurrentMoment(h.Stages.Running)
		if err != nil {
			return err
		}
	}
	bounded = bounded || dryRun
	group, ctx := errgroup.WithContext(c.WhileConnected(h.Stages.Grace))
	group.SetLimit(32)
	var matched atomic.Int64
	for job, err := range h.search(ctx, f, 0) {
		if errors.Is(err, errPassedMany) || err == nil && bounded && !f.matchedAt(moment, job) {
			continue
		} else if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error {
			job, err := action.choose(job)
			if err == nil && !dryRun {
				err = action.act(job)
			}
			if errors.Is(err, errSkipped) {
				return nil
			}
			matched.Add(1)
			return err
		})
	}
	err = group.Wait()
	result := api.Matched{Matched: int(matched.Load())}
	if dryRun {
		result.AsOf = moment.String()
	}
	return c.JSONOrError(result, err)
}

// matchedAt reports whether a job that matches now is sure to have matched at an earlier moment too.
func (f filter) matchedAt(moment subjects.Moment, job entry) bool {
	switch {
	case job.outcome != nil:
		return job.outcome.Seq <= moment.Outcomes
	case job.state.Revision <= moment.Jobs:
		return job.record.Order <= moment.Jobs
	}
	// The job has started, stopped or moved since.
	mayHaveMoved := job.state.Leg > 0 || job.state.Member != nil && f.provider != job.current().Pool()
	return job.record.Order <= moment.Jobs && f.status == "" && (f.provider == "" || !mayHaveMoved)
}
