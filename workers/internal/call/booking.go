package call

import (
	"errors"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/role"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// closeOnceBooked closes a call that has run. An offered one stays open until its edge has booked it, but frees its
// goroutine: the edge books many calls at once, and that wait is longer than a quick call.
func (c *Call) closeOnceBooked() {
	h, isHeld := c.owner.(*heldJob)
	if !isHeld || h.unbooked == nil {
		c.Close()
		return
	}
	h.repeat.Store(time.AfterFunc(h.repeatAfter(), func() {
		defer h.Close()
		defer h.runner.Recover(func() {})
		h.seeBooked(h.unbooked, 0)
	}))
	if len(h.booked) > 0 { // the news came before the timer was there
		h.noteBooked()
	}
}

func (h *heldJob) noteBooked() {
	async.Notify(h.booked)
	repeat := h.repeat.Load()
	nobodyWaits := repeat != nil && repeat.Stop()
	if nobodyWaits {
		h.Close()
	}
}

func (h *heldJob) repeatAfter() time.Duration { return min(time.Second, h.node.Lease()/3) }

// seeBooked waits for the edge to book the job, and books it if the edge is dead.
func (h *heldJob) seeBooked(last *subjects.Frame, firstRepeat time.Duration) {
	booked := h.awaitBooking(last, firstRepeat) || h.book(last.Ending) == nil
	if booked {
		h.removeMessage()
	} else {
		h.handBack(0)
	}
}

// awaitBooking repeats the last frame until the edge has booked the job, and returns false if it is dead.
func (h *heldJob) awaitBooking(last *subjects.Frame, firstRepeat time.Duration) bool {
	repeat := time.NewTimer(firstRepeat)
	defer repeat.Stop()
	for {
		select {
		case <-h.booked:
			return true
		case <-h.node.Grace.Done():
			// The edge of the same process may be stopping too. It gets a moment.
			select {
			case <-h.booked:
				return true
			case <-time.After(role.WindDown / 6):
				return false
			}
		case <-repeat.C:
		}
		if h.node.Grace.Err() != nil { // there is no time left to ask
			continue
		}
		ruling, err := h.ask(last)
		if errors.Is(err, cluster.ErrEdgeDead) || err == nil && ruling.Verdict == subjects.Gone {
			return err == nil
		}
		repeat.Reset(h.repeatAfter())
	}
}

func (h *heldJob) book(ending *subjects.Ending) error {
	err := h.node.Jobs.Book(h.node.Running, ending.Event(&h.job.Label))
	h.node.Warn("book a job whose edge is gone", err)
	if err == nil {
		h.node.Jobs.Ended(&h.job.Label, ending)
	}
	return err
}
