package call

import (
	"golang.org/x/sync/errgroup"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

const ownerWritesAtOnce = 16

// storeOwners records whose the ids of an answer are, before its caller gets them. An id with no record would be open
// to every tenant, and its next turn could go to another account. So without the write there is no answer: a held call
// ends, and a kept job, whose answer is paid for, tries for as long as its lease holds.
func (c *Call) storeOwners(ids []responses.ID) error {
	if !c.node.Bus.KeepsOwners() {
		return nil
	}
	for {
		err := c.writeOwners(ids)
		if err == nil || c.ctx.Err() != nil {
			return err
		}
		c.node.Warn("store the owner of a response", err)
		if c.job.Held() {
			c.abort(jobs.Explain(err))
		}
		if !async.Sleep(c.ctx, cluster.RetryPause) {
			return err
		}
	}
}

func (c *Call) writeOwners(ids []responses.ID) error {
	writes, ctx := errgroup.WithContext(c.ctx)
	writes.SetLimit(ownerWritesAtOnce)
	for _, id := range ids {
		owner := subjects.IDOwner{Tenant: c.job.Tenant, Provider: c.provider(), Model: c.job.Current().Model, Conversation: id.Conversation}
		writes.Go(func() error { return c.node.Bus.StoreOwner(ctx, id.Text, owner) })
	}
	return writes.Wait()
}
