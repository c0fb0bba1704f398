package edge

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lifecycle"
)

// bulkAction is what a request does to many jobs. A dry run only chooses.
type bulkAction struct {
	// usualStatus is the filter's status unless the request names one.
	usualStatus api.JobStatus
	// choose returns the job with all that act needs of it, or errPassedOver.
	choose func(entry) (entry, error)
	act    func(entry) error
}

var errPassedOver = errors.New("the job cannot be acted on")

func (e *Edge) cancelJobs(c *fiber.Ctx, who caller) error {
	return e.inBulk(c, who, bulkAction{
		choose: func(job entry) (entry, error) {
			if job.outcome != nil {
				return job, errPassedOver
			}
			return job, nil
		},
		act: func(job entry) error {
			_, err := e.Jobs.End(e.living, job.record.Job, lifecycle.ErrCancelled)
			return err
		},
	})
}

func (e *Edge) retryJobs(c *fiber.Ctx, who caller) error {
	return e.inBulk(c, who, bulkAction{
		usualStatus: api.Failed,
		choose: func(job entry) (entry, error) {
			if job.outcome == nil || job.outcome.Status == api.Succeeded {
				return job, errPassedOver
			}
			found, err := e.lookUp(job.outcome.ID, job.outcome.Tenant)
			if err == nil {
				err = e.checkRetry(found, who)
			}
			return found, passOverUnfit(err)
		},
		act: func(job entry) error {
			_, err := e.retry(job)
			return passOverUnfit(err)
		},
	})
}

// passOverUnfit keeps a job that is gone or cannot run again from failing the whole request.
func passOverUnfit(err error) error {
	if why := jobs.Explain(err); err != nil && (why.Code == api.WrongState || why.Code == api.UnknownJob) {
		return errPassedOver
	}
	return err
}

// inBulk acts on every job that matches the query and that the action chooses. It is safe to repeat after an error.
func (e *Edge) inBulk(c *fiber.Ctx, who caller, action bulkAction) error {
	q := &query{c: c}
	q.only(append([]string{"dry_run"}, filterNames...)...)
	dryRun := q.flag("dry_run")
	f, err := readFilter(q, who)
	if err != nil {
		return err
	}
	// Filters sent in a body would be ignored, and the change would hit every job.
	if err := readJSON(c, &struct{}{}); err != nil {
		return api.InvalidRequest.Refuse("filters go in the query, not in a body")
	}
	f.status = cmp.Or(f.status, action.usualStatus)
	group, ctx := errgroup.WithContext(e.holding)
	group.SetLimit(32)
	var matched atomic.Int64
	for job, err := range e.search(ctx, f, 0) {
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		group.Go(func() error {
			job, err := action.choose(job)
			if err == nil && !dryRun {
				err = action.act(job)
			}
			if errors.Is(err, errPassedOver) {
				return nil
			}
			matched.Add(1)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return c.JSON(api.Matched{Matched: int(matched.Load())})
}
