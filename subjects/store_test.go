package subjects_test

import (
	"errors"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOfOutcomesThatRaceOneHolds(t *testing.T) {
	bus, label := natstest.Bus(t), subjects.Label{ID: subjects.NewID("job"), Tenant: "acme"}
	statuses := []api.JobStatus{api.Succeeded, api.Failed, api.Cancelled, api.Expired}
	held := make([]api.JobStatus, len(statuses))
	var racing sync.WaitGroup
	for i, status := range statuses {
		racing.Go(func() {
			if outcome, err := bus.StoreOutcome(t.Context(), &subjects.Outcome{Label: label, Ending: subjects.Ending{Status: status}}); err == nil {
				held[i] = outcome.Status
			}
		})
	}
	racing.Wait()
	if first, last, err := bus.OutcomeRange(t.Context()); err != nil || first != last || held[0] == "" || len(slices.Compact(held)) != 1 {
		t.Errorf("the writers were told %q, and outcomes %d to %d are stored (%v)", held, first, last, err)
	}
}

func TestASparseTenantsRecordsAreListedNewestFirst(t *testing.T) {
	bus := natstest.Bus(t)
	var want, got []string
	for i := range 1500 {
		record := &subjects.Record{Job: subjects.Job{Label: subjects.Label{ID: subjects.NewID("job"), Tenant: "busy"}}}
		if i%400 == 0 || i > 600 && i < 1000 {
			record.Tenant, want = "sparse", append(want, record.ID)
		}
		must(t, bus.CreateRecord(t.Context(), record))
	}
	for page, err := range bus.NewestRecords(t.Context(), "sparse", 0) {
		must(t, err)
		for _, record := range page {
			got = append(got, record.ID)
		}
	}
	slices.Reverse(want)
	if !slices.Equal(got, want) {
		t.Errorf("got %d records, want %d in order", len(got), len(want))
	}
}

func TestSweepsRemoveOnlyWhatHasNoOwner(t *testing.T) {
	bus, ctx := natstest.Bus(t), t.Context()
	kept, lost, file, batch := subjects.NewID("job"), subjects.NewID("job"), subjects.NewID("file"), subjects.NewID("batch")
	must(t, bus.CreateRecord(ctx, &subjects.Record{Job: subjects.Job{Label: subjects.Label{ID: kept, Tenant: "acme"}}}))
	must(t, bus.CreateFile(ctx, &subjects.File{ID: file, Tenant: "acme"}))
	_, err := bus.CreateBatch(ctx, &subjects.Batch{ID: batch, Tenant: "acme"})
	must(t, err)
	owned := map[string]bool{}
	for owner, exists := range map[string]bool{kept: true, file: true, batch: true, lost: false, subjects.NewID("file"): false, subjects.NewID("batch"): false} {
		name, _, err := bus.PutBlob(ctx, subjects.Owner{ID: owner}, strings.NewReader("text"))
		must(t, err)
		owned[name] = exists
	}
	must(t, errors.Join(bus.StoreInput(ctx, kept, "a", []byte("text")), bus.StoreInput(ctx, lost, "a", []byte("text"))))

	// The first sweep finds everything too young.
	for _, before := range []time.Time{time.Now().Add(-time.Hour), time.Now().Add(time.Hour)} {
		young := before.Before(time.Now())
		must(t, errors.Join(bus.SweepLeftovers(ctx, before), bus.SweepBlobs(ctx, before, func(subjects.Owner) bool { return false })))
		for name, exists := range owned {
			if _, err := bus.LoadBody(ctx, subjects.Payload{Blob: name}); (err == nil) != (exists || young) {
				t.Errorf("blob %s, young %v: %v", name, young, err)
			}
		}
		_, keptErr := bus.Input(ctx, kept, "a")
		if _, err := bus.Input(ctx, lost, "a"); keptErr != nil || (err == nil) != young {
			t.Errorf("inputs, young %v: %v and %v", young, keptErr, err)
		}
	}
}
