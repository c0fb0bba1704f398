package call

import (
	"context"
	"errors"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/quota"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// callWithPermit opens a call that has the one permit of a quota with one slot.
func callWithPermit(t *testing.T, job *subjects.Job, delivery *subjects.Delivery) *Call {
	node := cluster.NewNode(roletest.WithProvider(t, config.Limits{Concurrency: 1}))
	t.Cleanup(node.End)
	testbed.Check(t, "join", node.Join(nil, nil))
	router, err := routing.New(node)
	testbed.Check(t, "make a router", err)
	c := NewRunner(node, router, health.New(node)).Open(job, &Message{Delivery: delivery}, nil, nil)
	c.limiter = limiter.New("main", node, node.Bus, limiter.NewCapacity(node.Settings, nil), nil)
	c.permit, _, err = c.limiter.Acquire(t.Context(), limiter.Request{Cost: quota.Cost{quota.Requests: 1}})
	testbed.Check(t, "take a permit", err)
	return c
}

func TestACallThatWasHeldUpStartsOnlyIfItsJobHasNotEnded(t *testing.T) {
	job := &subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme"}}
	c := callWithPermit(t, job, &subjects.Delivery{})
	if !c.claim() {
		t.Fatal("the job was not claimed")
	}
	afterAStall := func() (bool, error) {
		c.claimedAt = c.claimedAt.Add(-claimLife)
		return c.awaitStart()
	}
	if cleared, err := afterAStall(); !cleared || err != nil {
		t.Errorf("the job was still open, and its call did not start: %v", err)
	}
	_, err := c.node.Bus.StoreOutcome(t.Context(), &subjects.Outcome{Label: job.Label, Ending: subjects.Ending{Status: api.Succeeded}})
	testbed.Check(t, "end the job", err)
	if cleared, _ := afterAStall(); cleared || !errors.Is(context.Cause(c.ctx), errUnwanted) {
		t.Error("the job had ended, and its call was not stopped")
	}
}

func TestAJobThatComesBackObeysACooldownThatItsWorkerHasNotHeardOf(t *testing.T) {
	for kind, c := range map[string]*Call{
		"delivered again":        callWithPermit(t, &subjects.Job{}, &subjects.Delivery{Again: true}),
		"queued after its offer": callWithPermit(t, &subjects.Job{Edge: "edge"}, &subjects.Delivery{}),
	} {
		c.claimedAt = time.Now().Add(time.Hour)
		state, err := c.node.Bus.Quota(c.ctx, "main")
		testbed.Check(t, "read the quota", err)
		state.CooldownUntil = c.node.Clock.Now().Add(time.Hour)
		testbed.Check(t, "cool it down", c.node.Bus.SwapQuota(c.ctx, "main", &state, 0))
		if cleared, err := c.awaitStart(); cleared || err != nil {
			t.Errorf("%s: cleared to start is %v, with error %v", kind, cleared, err)
		}
	}
}
