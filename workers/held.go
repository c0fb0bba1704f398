package workers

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
)

// heldCourier takes an answer to the edge that holds the caller's connection, in numbered frames.
// The edge books the job and then says so. If the edge dies first, the courier books it.
type heldCourier struct {
	*call
	frames int
	// sent counts the answer's bytes, and read those that the caller has taken.
	sent int64
	read atomic.Int64
	// readMore and booked are signals from the edge.
	readMore, booked chan struct{}
}

func newHeldCourier(c *call) *heldCourier {
	return &heldCourier{call: c, readMore: make(chan struct{}, 1), booked: make(chan struct{}, 1)}
}

func (h *heldCourier) frame(kind subjects.FrameKind) *subjects.Frame {
	return &subjects.Frame{Kind: kind, Job: h.job.ID, Leg: h.leg, Worker: h.w.id, Call: h.id}
}

func (h *heldCourier) numbered(kind subjects.FrameKind) *subjects.Frame {
	frame := h.frame(kind)
	h.frames++
	frame.N = h.frames
	return frame
}

func (h *heldCourier) ask(frame *subjects.Frame) (subjects.Ruling, error) {
	return h.w.askEdge(h.job.Edge, frame)
}

func (h *heldCourier) check() (subjects.Ruling, error) {
	if h.delivery == nil { // the edge has only just offered it
		return subjects.Ruling{Verdict: subjects.Proceed, Progress: h.job.Progress}, nil
	}
	ruling, err := h.ask(h.frame(subjects.FrameCheck))
	if errors.Is(err, errEdgeDead) {
		return subjects.Ruling{Verdict: subjects.Gone}, h.writeOff()
	} else if err != nil {
		return subjects.Ruling{Verdict: subjects.Later, Delay: h.w.Settings.Current().Jobs.Lease / 3}, nil //nolint:nilerr // silence is no failure yet
	}
	return ruling, nil
}

func (h *heldCourier) writeOff() error {
	ending := lifecycle.Ending(h.w.Settings.Current(), h.job, lifecycle.ErrCancelled, h.delivery.Again, time.Now())
	err := h.w.Bus.WriteOff(h.w.living, h.job.Edge, ending.Event(&h.job.Label))
	if err == nil {
		h.w.Jobs.Ended(&h.job.Label, &ending)
	}
	return err
}

func (h *heldCourier) beat() error {
	ruling, err := h.ask(h.frame(subjects.FrameRenew))
	if errors.Is(err, errEdgeDead) || err == nil && ruling.Verdict != subjects.Proceed {
		return errUnwanted
	}
	h.noteRead(ruling.Read)
	return err
}

func (h *heldCourier) noteRead(read int64) {
	for known := h.read.Load(); read > known && !h.read.CompareAndSwap(known, read); {
		known = h.read.Load()
	}
	async.Notify(h.readMore)
}

func (h *heldCourier) Start(header map[string]string) error {
	frame := h.numbered(subjects.FrameStart)
	frame.Ending = new(h.opening())
	frame.Ending.Response = &subjects.Response{Header: header}
	return h.w.Bus.SendFrame(h.job.Edge, frame)
}

// Events sends no more than a window ahead of the caller, so a slow reader slows the provider down
// and fills no memory.
func (h *heldCourier) Events(data []byte) error { return h.sendData(h.ctx, data) }

func (h *heldCourier) sendData(ctx context.Context, data []byte) error {
	for part := range slices.Chunk(data, subjects.FrameBytes) {
		for h.sent-h.read.Load() >= subjects.FrameWindow {
			select {
			case <-h.readMore:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
		frame := h.numbered(subjects.FrameData)
		frame.Data = part
		h.sent += int64(len(part))
		// The edge must know where an event ends, to put keep-alives and errors between events.
		if frame.More = len(data) > len(part); frame.More {
			data = data[len(part):]
		}
		if err := h.w.Bus.SendFrame(h.job.Edge, frame); err != nil {
			return err
		}
	}
	return nil
}

func (h *heldCourier) end(ending subjects.Ending, body []byte) {
	if len(body) > subjects.FrameBytes {
		if err := h.sendData(h.ctx, body); err != nil {
			h.frames++ // the gap tells the edge that the answer is not whole
		}
		body = nil
	}
	last := h.numbered(subjects.FrameEnd)
	last.Ending, last.Data = &ending, body
	_ = h.w.Bus.SendFrame(h.job.Edge, last) // it is sent again below
	h.claimed.Store(false)
	if h.awaitBooking(last) || h.book(&ending) == nil {
		h.done()
	} else {
		h.handBack(0)
	}
}

// awaitBooking repeats the last frame until the edge has booked the job, and returns false if it is dead.
func (h *heldCourier) awaitBooking(last *subjects.Frame) bool {
	repeat := time.NewTimer(min(time.Second, h.w.Settings.Current().Jobs.Lease/3))
	defer repeat.Stop()
	for {
		select {
		case <-h.booked:
			return true
		case <-h.w.calling.Done():
			// The edge of the same process may be stopping too. It gets a moment.
			select {
			case <-h.booked:
				return true
			case <-time.After(handBackLimit / 6):
				return false
			}
		case <-repeat.C:
		}
		ruling, err := h.ask(last)
		if errors.Is(err, errEdgeDead) || err == nil && ruling.Verdict == subjects.Gone {
			return err == nil
		}
		repeat.Reset(min(time.Second, h.w.Settings.Current().Jobs.Lease/3))
	}
}

// yield tells the edge what the call has used.
func (h *heldCourier) yield(result *provider.Result) {
	h.end(h.endingFor(lifecycle.ErrCancelled, result), nil)
}

func (h *heldCourier) book(ending *subjects.Ending) error {
	err := h.w.Jobs.Book(h.w.living, ending.Event(&h.job.Label))
	if h.w.warn("book a job whose edge is gone", err); err == nil {
		h.w.Jobs.Ended(&h.job.Label, ending)
	}
	return err
}

func (h *heldCourier) again(next subjects.Progress, delay time.Duration) {
	h.claimed.Store(false)
	frame := h.numbered(subjects.FrameAgain)
	frame.Progress, frame.Delay, frame.HandedBack = &next, delay, h.delivery != nil && next.Leg == h.leg
	// The message goes only once the edge has taken the job over. Else the next check decides.
	if ruling, err := h.ask(frame); err == nil && ruling.Verdict == subjects.Gone {
		h.done()
	} else {
		h.handBack(delay)
	}
}
