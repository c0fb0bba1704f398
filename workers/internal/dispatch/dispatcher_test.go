package dispatch

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/roletest"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/call"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
	"github.com/sluice-llm/sluice/workers/internal/health"
	"github.com/sluice-llm/sluice/workers/internal/limiter"
	"github.com/sluice-llm/sluice/workers/internal/routing"
)

// idleDispatcher returns a dispatcher that does only what the test tells it to.
func idleDispatcher(t *testing.T) *dispatcher {
	node := cluster.NewNode(roletest.WithProvider(t, config.Limits{Concurrency: 1}))
	t.Cleanup(node.End)
	testbed.Check(t, "join", node.Join(nil, nil))
	router, err := routing.New(node)
	testbed.Check(t, "make a router", err)
	node.Jobs, err = jobs.NewService(t.Context(), node.Settings, node.Bus, node.Log, nil)
	testbed.Check(t, "follow the plans", err)
	g := NewGroup(node, router, health.New(node), nil)
	d := newDispatcher(g, "main")
	g.dispatchers["main"] = d
	d.puller, err = node.Bus.NewPuller()
	testbed.Check(t, "make a puller", err)
	t.Cleanup(d.puller.Close)
	return d
}

func TestAJobThatIsPulledAfterAPauseBeganStaysQueued(t *testing.T) {
	d, ctx := idleDispatcher(t), t.Context()
	permit, _ := d.acquire(limiter.Request{Cost: d.limiter.MeanCost()})
	job := &subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme", Priority: "normal"}}
	job.Targets = []subjects.Target{{Provider: "main", Quota: "main"}}
	d.backlog.add(job.Lane())
	chosen, _ := d.backlog.next("main", anyPriority, anyUser)

	_, err := d.node.Bus.UpdatePauses(ctx, func(pauses *api.Pauses) bool {
		pauses.Data = []api.Pause{{Tenant: "acme"}}
		return true
	})
	testbed.Check(t, "pause", err)
	testbed.Check(t, "hear of the pause", d.node.Controls.Refresh(ctx))
	_, err = d.node.Bus.Enqueue(ctx, job)
	testbed.Check(t, "queue a job", err)

	for _, pull := range []string{"first", "second"} {
		deliveries := d.pull(chosen, 1)
		if len(deliveries) != 1 {
			t.Fatalf("the %s pull found %d jobs", pull, len(deliveries))
		}
		if d.launch(&call.Message{Delivery: deliveries[0], Lane: job.Lane()}, permit, nil) {
			t.Fatal("a paused job was started")
		}
	}
}

func TestALaneWhosePullFailedIsTriedAgainWithoutACount(t *testing.T) {
	d, lane := idleDispatcher(t), laneOf("main", "normal", "a")
	waits := func() bool {
		_, found := d.backlog.next("main", anyPriority, anyUser)
		return found
	}
	d.backlog.add(lane)
	chosen, _ := d.backlog.next("main", anyPriority, anyUser)
	d.puller.Close()
	d.pull(chosen, 1)
	testbed.Eventually(t, "the lane to be back", waits)

	d.backlog.setAside(lane)
	if waits() {
		t.Error("a lane that is set aside has a turn")
	}
	d.backlog.correct(nil, time.Now().Add(time.Hour))
	d.backlog.retry(lane)
	if waits() {
		t.Error("a lane that was counted as empty is tried again")
	}
}
