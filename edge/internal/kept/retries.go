package kept

import (
	"context"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// retryID names the one job that retrying a job makes. Nothing else records that it was retried.
func retryID(job string) string { return subjects.DerivedID("job", "retry", job) }

// linkRetry sets RetriedAs, if the job has been retried.
func (h *Handlers) linkRetry(ctx context.Context, job *api.Job) error {
	if !job.Status.Ended() || job.Status == api.Succeeded {
		return nil
	}
	retried, err := h.Bus.HasRecord(ctx, retryID(job.ID), job.Tenant)
	if retried {
		job.RetriedAs = retryID(job.ID)
	}
	return err
}

func (h *Handlers) linkRetries(ctx context.Context, jobs []api.Job) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(8)
	for i := range jobs {
		group.Go(func() error { return h.linkRetry(ctx, &jobs[i]) })
	}
	return group.Wait()
}
