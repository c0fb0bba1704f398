package subjects_test

import (
	"slices"
	"testing"

	"github.com/sluice-llm/sluice/internal/lab/testbed"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

func TestAHeartbeatFromBeforeAPauseDoesNotConfirmIt(t *testing.T) {
	bus, ctx := natstest.Bus(t), t.Context()
	roster, err := bus.NewRoster()
	must(t, err)
	defer roster.Close()
	heartbeat := func(revision uint64) {
		bus.SendHeartbeat(subjects.Heartbeat{Worker: "slow", PausesRevision: revision})
	}
	heartbeat(1)
	testbed.Eventually(t, "the worker to be known", func() bool { return len(roster.Heartbeats()) == 1 })

	obeyed := make(chan []subjects.Heartbeat, 1)
	go func() {
		roster.AwaitPauses(ctx, 2)
		obeyed <- roster.Heartbeats()
	}()
	// Polls that nobody answers outlast the one that the wait begins with.
	heartbeat(1)
	roster.Poll(ctx)
	roster.Poll(ctx)
	heartbeat(2)
	if got := testbed.Receive(t, "the pause to hold", obeyed); !slices.ContainsFunc(got, func(p subjects.Heartbeat) bool { return p.PausesRevision == 2 }) {
		t.Errorf("the wait ended when the workers were at %+v", got)
	}
}
