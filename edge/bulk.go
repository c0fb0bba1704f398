package edge

import (
	"cmp"
	"errors"
	"sync/atomic"

	"github.com/gofiber/fiber/v2"
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
)

func (e *Edge) cancelJobs(c *fiber.Ctx, who caller) error {
	return e.inBulk(c, who, "", func(job entry) bool { return job.outcome == nil }, func(job entry, dryRun bool) error {
		if dryRun {
			return nil
		}
		_, err := e.Desk.End(e.living, job.record.Job, jobs.Cancelled())
		return err
	})
}

func (e *Edge) retryJobs(c *fiber.Ctx, who caller) error {
	fits := func(job entry) bool { return job.outcome != nil && job.outcome.Status != api.Succeeded }
	return e.inBulk(c, who, api.Failed, fits, func(job entry, dryRun bool) error {
		found, err := e.lookUp(job.outcome.ID, job.outcome.Tenant)
		if err == nil && dryRun {
			err = e.checkRetry(found, who)
		} else if err == nil {
			_, err = e.retry(found, who)
		}
		if why := jobs.Explain(err); err != nil && (why.Code == api.WrongState || why.Code == api.UnknownJob) {
			return errPassedOver
		}
		return err
	})
}

var errPassedOver = errors.New("the job cannot be acted on")

// inBulk acts on every job that matches the query and fits the action. It is safe to repeat after an error.
func (e *Edge) inBulk(c *fiber.Ctx, who caller, usualStatus api.JobStatus, fits func(entry) bool, act func(job entry, dryRun bool) error) error {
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
	f.status = cmp.Or(f.status, usualStatus)
	group, ctx := errgroup.WithContext(e.holding)
	group.SetLimit(32)
	var matched atomic.Int64
	for job, err := range e.search(ctx, f, 0) {
		if err != nil {
			return cmp.Or(group.Wait(), err)
		}
		if !fits(job) {
			continue
		}
		group.Go(func() error {
			err := act(job, dryRun)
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
