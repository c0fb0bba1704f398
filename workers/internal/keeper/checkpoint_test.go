package keeper

import (
	"testing"
	"time"

	"github.com/sluice-llm/sluice/subjects"
)

func TestTheCheckpointTrailsTheOldestQueuedJobByTheLag(t *testing.T) {
	var samples trail
	start := time.Now()
	for minute, step := range []struct{ jobs, first, last, safe uint64 }{
		{100, 1, 10, 0},
		{200, 5, 20, 0},
		{300, 10, 30, 0}, // message 10 still holds the first sample back
		{400, 15, 40, 0},
		{500, 15, 50, 0},
		{600, 61, 60, 100}, // the queue is empty
		{600, 61, 60, 0},
		{700, 61, 70, 600},
		{700, 61, 70, 600},
		{700, 61, 70, 0},
	} {
		at := subjects.Positions{Jobs: step.jobs, QueueFirst: step.first, QueueLast: step.last}
		if safe := samples.add(at, start.Add(time.Duration(minute)*time.Minute), 2*time.Minute); safe != step.safe {
			t.Errorf("at minute %d the safe revision is %d, not %d", minute, safe, step.safe)
		}
	}
}
