package call

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// heldJob is a call whose owner is the edge that holds the caller's connection. It sends the answer there in
// numbered frames. The edge books the job and then says so. If the edge dies first, the worker books it.
type heldJob struct {
	*Call
	frames int
	// sent counts the answer's bytes, and read those that the caller has taken.
	sent int64
	read atomic.Int64
	// stalled is how long the answer has waited for the caller to read it.
	stalled time.Duration
	// readMore and booked are signals from the edge.
	readMore, booked chan struct{}
	// unbooked is the last frame of an offered call that has ended. repeat is set while no goroutine waits for its booking.
	unbooked *subjects.Frame
	repeat   atomic.Pointer[time.Timer]
}

func newHeldJob(c *Call) *heldJob {
	return &heldJob{Call: c, readMore: make(chan struct{}, 1), booked: make(chan struct{}, 1)}
}

func (h *heldJob) frame(kind subjects.FrameKind) *subjects.Frame {
	return &subjects.Frame{Kind: kind, Job: h.job.ID, Leg: h.leg, Worker: h.node.ID, Call: h.id, Member: h.job.Member}
}

// numbered returns the next frame, once those before it are on their way.
func (h *heldJob) numbered(kind subjects.FrameKind) *subjects.Frame {
	if h.sent > 0 {
		h.runner.bundler.Flush(h.job.Edge)
	}
	frame := h.frame(kind)
	h.frames++
	frame.N = h.frames
	return frame
}

func (h *heldJob) ask(frame *subjects.Frame) (subjects.Ruling, error) {
	return h.node.AskEdge(h.job.Edge, frame)
}

func (h *heldJob) claim() (subjects.Ruling, error) {
	if h.message == nil { // the edge has only just offered it
		h.keepsQueue = true
		// If this worker dies, the edge must know whom to book the call to. The next frame makes up for a lost one.
		if h.job.Member != nil {
			_ = h.node.Bus.SendFrame(h.job.Edge, h.frame(subjects.FrameRenew))
		}
		return subjects.Ruling{Verdict: subjects.Proceed, Progress: h.job.Progress}, nil
	}
	hasRoom := h.takeSuspectRoom(h.job.Progress)
	if !hasRoom {
		return h.noRoomForSuspect(), nil
	}
	ruling, err := h.ask(h.frame(subjects.FrameCheck))
	if errors.Is(err, cluster.ErrEdgeDead) {
		return subjects.Ruling{Verdict: subjects.Gone}, h.writeOff()
	} else if err != nil {
		return subjects.Ruling{Verdict: subjects.Later, Delay: h.node.Lease() / 3}, nil //nolint:nilerr // the edge has a lease in which to answer
	}
	h.keepsQueue = !ruling.TakesQuota
	return ruling, nil
}

// writeOff moves a dead edge's job from the queue to that edge's journal, from which a keeper books it.
// It has no tokens: if a call of it had started, the edge's own entry says so, and that one is booked.
func (h *heldJob) writeOff() error {
	ending := lifecycle.Ending(h.cfg.Config, h.job, lifecycle.ErrCancelled, false, time.Now())
	err := h.node.Bus.WriteOff(h.node.Running, h.job.Edge, ending.Event(&h.job.Label))
	if err == nil {
		h.node.Jobs.Ended(&h.job.Label, &ending)
	}
	return err
}

func (h *heldJob) confirm() error {
	ruling, err := h.ask(h.frame(subjects.FrameRenew))
	if errors.Is(err, cluster.ErrEdgeDead) || err == nil && ruling.Verdict != subjects.Proceed {
		return errUnwanted
	}
	h.noteRead(ruling.Read)
	return err
}

func (h *heldJob) noteRead(read int64) {
	for done := false; !done; {
		known := h.read.Load()
		done = read <= known || h.read.CompareAndSwap(known, read)
	}
	async.Notify(h.readMore)
}

func (h *heldJob) Start(header map[string]string) error {
	frame := h.numbered(subjects.FrameStart)
	frame.Ending = new(h.opening())
	frame.Ending.Response = &subjects.Response{Header: header}
	return h.node.Bus.SendFrame(h.job.Edge, frame)
}

// Events sends no more than a window ahead of the caller, so a slow reader slows the provider down
// and fills no memory.
func (h *heldJob) Events(data []byte) error { return h.sendData(h.ctx, data, 0) }

// sendData takes the length of a whole answer as total, and zero for a stream.
func (h *heldJob) sendData(ctx context.Context, data []byte, total int64) error {
	for part := range slices.Chunk(data, subjects.FrameBytes) {
		for h.sent-h.read.Load() >= subjects.FrameWindow {
			if err := h.awaitReader(ctx); err != nil {
				return err
			}
		}
		h.frames++
		h.sent += int64(len(part))
		data = data[len(part):]
		frame := subjects.Frame{
			Kind: subjects.FrameData, Job: h.job.ID, Leg: h.leg, Worker: h.node.ID, Call: h.id, N: h.frames, Data: part, Total: total,
			// The edge must know where an event ends, to put keep-alives and errors between events.
			More: len(data) > 0,
		}
		var err error
		if total == 0 && h.job.Bundles {
			err = h.runner.bundler.Send(h.job.Edge, frame)
		} else {
			err = h.node.Bus.SendFrame(h.job.Edge, new(frame))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (h *heldJob) end(ending subjects.Ending, body []byte) {
	if len(body) > subjects.FrameBytes {
		if err := h.sendData(h.ctx, body, int64(len(body))); err != nil {
			h.frames++ // the gap tells the edge that the answer is not whole
		}
		body = nil
		h.answer.Release()
	}
	last := h.numbered(subjects.FrameEnd)
	last.Ending, last.Data = &ending, body
	_ = h.node.Bus.SendFrame(h.job.Edge, last) // awaitBooking sends it again if it is lost
	h.claimed.Store(false)
	if h.message == nil && h.node.Accepting.Err() == nil {
		h.unbooked = last // Run leaves the rest to closeOnceBooked
	} else {
		h.seeBooked(last, h.repeatAfter())
	}
}

// abandon tells the edge what the call has used.
func (h *heldJob) abandon(result *provider.Result) {
	h.end(h.endingFor(lifecycle.ErrCancelled, result), nil)
}

func (h *heldJob) putBack(next lifecycle.Decision) {
	h.claimed.Store(false)
	frame := h.numbered(subjects.FrameAgain)
	frame.Progress, frame.Delay, frame.HandedBack = &next.Progress, next.Delay, h.message != nil && next.Action != lifecycle.Move
	frame.Interrupted = next.Action == lifecycle.Wait && !h.startedAt.IsZero() && h.ctx.Err() != nil
	if next.Action == lifecycle.Move && next.Progress.Target == h.job.Target {
		frame.Quota = h.cfg.QuotaOf(h.job.Listed())
	}
	// The message is removed only once the edge has taken the job over. Otherwise its next delivery asks again.
	if ruling, err := h.ask(frame); err == nil && ruling.Verdict == subjects.Gone {
		h.removeMessage()
	} else {
		h.handBack(next.Delay)
	}
}
