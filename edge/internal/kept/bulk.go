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
			found, err := h.lookUp(job.outcome.ID, job.outcome.Tenant)
			if err == nil {
				err = h.checkRetry(c.Config, found, who)
			}
			return found, skipIfUnfit(err)
		},
		act: func(job entry) error {
			_, err := h.retry(job)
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
	q.Only(append([]string{"dry_run"}, filterNames...)...)
	dryRun := q.Flag("dry_run")
	f, err := readFilter(c, q, who)
	if err != nil {
		return err
	}
	// Filters sent in a body would be ignored, and the change would hit every job.
	if err := c.ReadJSON(&struct{}{}); err != nil {
		return api.InvalidRequest.Refuse("filters go in the query, not in a body")
	}
	f.status = cmp.Or(f.status, action.usualStatus)
	group, ctx := errgroup.WithContext(c.WhileConnected(h.Stages.Grace))
	group.SetLimit(32)
	var matched atomic.Int64
	for job, err := range h.search(ctx, f, 0) {
		if errors.Is(err, errPassedMany) {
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
	return c.JSONOrError(api.Matched{Matched: int(matched.Load())}, err)
}
