package subjects_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

func bookJournals(t *testing.T, bus *subjects.Bus) (booked []string) {
	must(t, bus.BookJournals(t.Context(), 0, func(_ context.Context, events ...subjects.UsageEvent) error {
		for _, event := range events {
			booked = append(booked, event.JobID)
		}
		return nil
	}))
	return booked
}

func TestADeadEdgesWriteOffsAreBookedOnceAndAfterItsOwnNotes(t *testing.T) {
	ctx, bus, edge := t.Context(), natstest.Bus(t), subjects.NewID("edge")
	must(t, bus.WriteOff(ctx, edge, subjects.UsageEvent{JobID: "written off early"}))
	must(t, bus.TrimJournal(ctx, edge, 0))
	_, err := bus.WriteJournal(ctx, edge, []subjects.UsageEvent{{JobID: "the edge's own"}})
	must(t, err)
	must(t, bus.WriteOff(ctx, edge, subjects.UsageEvent{JobID: "written off late"}))

	booked, want := bookJournals(t, bus), []string{"the edge's own", "written off early", "written off late"}
	if len(booked) > 0 {
		slices.Sort(booked[1:])
	}
	if !slices.Equal(booked, want) {
		t.Errorf("booked %q, want %q", booked, want)
	}
	if booked := bookJournals(t, bus); booked != nil {
		t.Errorf("%q booked again", booked)
	}
}

func TestAnEdgeThatCameBackLosesItsWriteOffsAndKeepsItsOwnNotes(t *testing.T) {
	ctx, bus, edge := t.Context(), natstest.Bus(t), subjects.NewID("edge")
	stop, err := bus.ListenAsEdge(edge, func(*subjects.Frame) subjects.Ruling { return subjects.Ruling{} })
	must(t, err)
	must(t, bus.WriteOff(ctx, edge, subjects.UsageEvent{JobID: "written off"}))
	_, err = bus.WriteJournal(ctx, edge, []subjects.UsageEvent{{JobID: "the edge's own"}})
	must(t, err)

	if booked := bookJournals(t, bus); booked != nil {
		t.Errorf("%q booked while the edge answers", booked)
	}
	stop()
	if booked := bookJournals(t, bus); !slices.Equal(booked, []string{"the edge's own"}) {
		t.Errorf("booked %q after its death", booked)
	}
}

func TestAnEdgeThatMissesOnePingIsNotTakenForDead(t *testing.T) {
	t.Parallel()
	ctx, bus, edge := t.Context(), natstest.Bus(t), subjects.NewID("edge")
	stall := sync.OnceFunc(func() { time.Sleep(conn.TryTimeout + 100*time.Millisecond) })
	stop, err := bus.ListenAsEdge(edge, func(*subjects.Frame) subjects.Ruling {
		stall()
		return subjects.Ruling{}
	})
	must(t, err)
	defer stop()
	_, err = bus.WriteJournal(ctx, edge, []subjects.UsageEvent{{JobID: "not yet run"}})
	must(t, err)

	if booked := bookJournals(t, bus); booked != nil {
		t.Errorf("%q booked for an edge that only stalled", booked)
	}
}
