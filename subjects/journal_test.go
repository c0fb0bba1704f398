package subjects_test

import (
	"context"
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func TestAWriteOffWaitsForItsEdgeToBeGoneAndThenGoesFirst(t *testing.T) {
	ctx, bus, edge := t.Context(), natstest.Bus(t), subjects.NewID("edge")
	settle := func() (booked []string) {
		must(t, bus.SettleJournals(ctx, 0, func(_ context.Context, events ...subjects.UsageEvent) error {
			for _, event := range events {
				booked = append(booked, event.JobID)
			}
			return nil
		}))
		return booked
	}
	stop, err := bus.ListenAsEdge(edge, func(*subjects.Frame) subjects.Ruling { return subjects.Ruling{} })
	must(t, err)
	must(t, bus.WriteOff(ctx, edge, subjects.UsageEvent{JobID: "written off early"}))
	must(t, bus.TrimJournal(ctx, edge, 0))
	_, err = bus.WriteJournal(ctx, edge, []subjects.UsageEvent{{JobID: "the edge's own"}})
	must(t, err)
	must(t, bus.WriteOff(ctx, edge, subjects.UsageEvent{JobID: "written off late"}))

	if booked := settle(); booked != nil {
		t.Errorf("%q booked while the edge answers", booked)
	}
	stop()
	if booked, want := settle(), []string{"written off early", "written off late", "the edge's own"}; !slices.Equal(booked, want) {
		t.Errorf("booked %q, want %q", booked, want)
	}
	if booked := settle(); booked != nil {
		t.Errorf("%q booked again", booked)
	}
}
