package dispatch

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/workers/internal/call"
)

func TestTheTimeThatABodyTakesToLoadCostsItsTenantTurns(t *testing.T) {
	const weight = 0.1 // seconds of the only slot
	d := idleDispatcher(t)
	large, small := laneOf("main", "normal", "large"), laneOf("main", "normal", "small")
	d.backlog.add(large)
	d.backlog.add(small)

	d.backlog.charge("main", large, weight)
	vacate := d.Occupy(&call.Message{Lane: large, Weight: weight}, 2*time.Second)
	vacate()

	for turn := range 19 {
		next, _ := d.backlog.next("main", anyPriority, anyUser)
		if next.lane != small {
			t.Fatalf("after a load of 2 s, the other tenant got only %d turns of 0.1 s", turn)
		}
		d.backlog.charge("main", small, weight)
	}
}
