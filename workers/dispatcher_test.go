package workers

import (
	"testing"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/testbed"
	"github.com/sluice-llm/sluice/subjects"
)

func TestAJobThatIsPulledAfterAPauseBeganStaysQueued(t *testing.T) {
	g, p := onlySlot(t)
	ctx, w := t.Context(), g.w
	w.working, w.calling = ctx, ctx
	var err error
	w.Desk, err = jobs.NewDesk(ctx, w.Config, w.Bus, w.Log, nil)
	testbed.Check(t, "make a desk", err)
	d := newDispatcher(w, "main")
	d.puller, err = w.Bus.NewPuller()
	testbed.Check(t, "make a puller", err)
	defer d.puller.Close()

	job := &subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme", Priority: "normal"}}
	job.Targets = []subjects.Target{{Provider: "main", Quota: "main"}}
	d.lanes.ring(job.Lane())
	chosen, _ := d.lanes.next(func(int) bool { return true })

	_, err = w.Bus.UpdatePauses(ctx, func(pauses *api.Pauses) bool {
		pauses.Data = []api.Pause{{Tenant: "acme"}}
		return true
	})
	testbed.Check(t, "pause", err)
	testbed.Check(t, "hear of the pause", w.controls.Refresh(ctx))
	_, err = w.Bus.Enqueue(ctx, job)
	testbed.Check(t, "queue a job", err)

	for _, pull := range []string{"first", "second"} {
		deliveries := d.pull(chosen, 1)
		if len(deliveries) != 1 {
			t.Fatalf("the %s pull found %d jobs", pull, len(deliveries))
		}
		if d.launch(job.Lane(), deliveries[0], p) {
			t.Fatal("a paused job was started")
		}
	}
}
