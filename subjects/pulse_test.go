package subjects_test

import (
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/testbed"
	"github.com/sluice-llm/sluice/internal/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func TestAPulseFromBeforeAPauseDoesNotConfirmIt(t *testing.T) {
	bus, ctx := natstest.Bus(t), t.Context()
	roster, err := bus.NewRoster()
	must(t, err)
	defer roster.Close()
	pulse := func(revision uint64) {
		bus.SendPulse(subjects.Pulse{Worker: "slow", PausesRevision: revision})
	}
	pulse(1)
	testbed.Eventually(t, "the worker to be known", func() bool { return len(roster.Pulses()) == 1 })

	obeyed := make(chan []subjects.Pulse, 1)
	go func() {
		roster.AwaitPauses(ctx, 2)
		obeyed <- roster.Pulses()
	}()
	// Polls that nobody answers outlast the one that the wait begins with.
	pulse(1)
	roster.Poll(ctx)
	roster.Poll(ctx)
	pulse(2)
	if got := testbed.Receive(t, "the pause to hold", obeyed); !slices.ContainsFunc(got, func(p subjects.Pulse) bool { return p.PausesRevision == 2 }) {
		t.Errorf("the wait ended when the workers were at %+v", got)
	}
}
