package workers

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/jobs"
	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/subjects"
)

func dispatcherWithPermit(t *testing.T) (*dispatcher, *permit) {
	g, p := onlySlot(t)
	ctx, w := t.Context(), g.w
	w.working, w.calling = ctx, ctx
	var err error
	w.Jobs, err = jobs.NewService(ctx, w.Settings, w.Bus, w.Log, nil)
	testbed.Check(t, "make a service", err)
	d := newDispatcher(w, "main")
	d.puller, err = w.Bus.NewPuller()
	testbed.Check(t, "make a puller", err)
	t.Cleanup(d.puller.Close)
	return d, p
}

func anyRank(int) bool { return true }

func TestAJobThatIsPulledAfterAPauseBeganStaysQueued(t *testing.T) {
	d, p := dispatcherWithPermit(t)
	ctx, w := t.Context(), d.w
	job := &subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "acme", Priority: "normal"}}
	job.Targets = []subjects.Target{{Provider: "main", Quota: "main"}}
	d.lanes.ring(job.Lane())
	chosen, _ := d.lanes.next(anyRank)

	_, err := w.Bus.UpdatePauses(ctx, func(pauses *api.Pauses) bool {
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

func TestALaneWhosePullFailedGetsBackTheTurnsThatItHadWorkFor(t *testing.T) {
	unlucky, other := subjects.Lane{Quota: "main", Priority: "normal", Tenant: "a"}, subjects.Lane{Quota: "main", Priority: "normal", Tenant: "b"}
	for name, test := range map[string]struct {
		meanwhile func(*lanes)
		want      int
	}{
		"nothing else happens":   {func(*lanes) {}, 100},
		"the pauses change":      {(*lanes).review, 100},
		"others took all it had": {func(ls *lanes) { ls.correct(map[subjects.Lane]int{unlucky: 0, other: 100}, time.Now()) }, 85},
	} {
		d, _ := dispatcherWithPermit(t)
		turns := map[subjects.Lane]int{}
		serve := func(jobs int) {
			for range jobs {
				chosen, _ := d.lanes.next(anyRank)
				d.lanes.charge(chosen.Lane, 1)
				turns[chosen.Lane]++
			}
		}
		d.lanes.ring(unlucky)
		chosen, _ := d.lanes.next(anyRank)
		d.lanes.ring(other)
		d.puller.Close()
		d.pull(chosen, 1)
		test.meanwhile(d.lanes)
		if serve(30); turns[other] != 30 {
			t.Fatalf("%s: the lane that could be reached had %d of 30 turns", name, turns[other])
		}
		d.lanes.correct(map[subjects.Lane]int{unlucky: 100, other: 100}, time.Now())
		if serve(170); turns[unlucky] < test.want-2 || turns[unlucky] > test.want+2 {
			t.Errorf("%s: the lane that was away had %d of 200 turns, want %d", name, turns[unlucky], test.want)
		}
	}
}

func TestALaneWhosePullFailedIsTriedAgainWithoutACount(t *testing.T) {
	d, _ := dispatcherWithPermit(t)
	lane, began := subjects.Lane{Quota: "main", Priority: "normal", Tenant: "a"}, time.Now()
	waitsAfterRetry := func(before time.Time) bool {
		d.lanes.retry(before)
		_, waits := d.lanes.next(anyRank)
		return waits
	}
	d.lanes.unreachable(lane)
	if waitsAfterRetry(began) || !waitsAfterRetry(began.Add(time.Hour)) {
		t.Error("the lane must be back once it has rested, and not before")
	}
	d.lanes.unreachable(lane)
	if d.lanes.correct(nil, began.Add(time.Hour)); waitsAfterRetry(began.Add(time.Hour)) {
		t.Error("a lane that was counted as empty is tried again")
	}
}
