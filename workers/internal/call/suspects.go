package call

import (
	"math/rand/v2"
	"time"

	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/subjects"
)

// suspectRoom is how many suspects one worker runs at once. A suspect is a job whose workers keep dying. Most
// suspects only ran beside the job that kills them, so they run apart: first in small groups, and then, before
// the death that would fail them, with no other suspect.
const suspectRoom = 16

// roomFor is how much of suspectRoom a job takes.
func roomFor(progress subjects.Progress) int64 {
	switch {
	case progress.Takeovers < lifecycle.SuspectTakeovers:
		return 0
	case progress.Takeovers < lifecycle.MaxTakeovers-1:
		return 1
	default:
		return suspectRoom
	}
}

// takeSuspectRoom reports whether the job may run beside this worker's other suspects. It must come before the
// claim, or a job that only waits for room would count the next death as its own.
func (c *Call) takeSuspectRoom(progress subjects.Progress) bool {
	more := roomFor(progress) - c.suspectRoom
	if more <= 0 {
		return true
	}
	taken := c.runner.suspects.TryAcquire(more)
	if taken {
		c.suspectRoom += more
	}
	return taken
}

func (c *Call) freeSuspectRoom() {
	if c.suspectRoom > 0 {
		c.runner.suspects.Release(c.suspectRoom)
		c.suspectRoom = 0
	}
}

// noRoomForSuspect has the job come again. The delay is random, since jobs that died together return together.
func (c *Call) noRoomForSuspect() subjects.Ruling {
	lease := c.node.Lease()
	return subjects.Ruling{Verdict: subjects.Later, Delay: lease/6 + time.Duration(rand.Int64N(int64(lease/3)))}
}
