package subjects_test

import (
	"crypto/rand"
	"errors"
	"reflect"
	"slices"
	"testing"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/lab/testbed/natstest"
	"github.com/sluice-llm/sluice/subjects"
)

// endedStream is a job that has ended, with one call.
type endedStream struct {
	t       *testing.T
	bus     *subjects.Bus
	outcome *subjects.Outcome
}

func newEndedStream(t *testing.T, bus *subjects.Bus) endedStream {
	label := subjects.Label{ID: subjects.NewID("job"), Tenant: "acme", Stream: true}
	must(t, bus.CreateRecord(t.Context(), &subjects.Record{Job: subjects.Job{Label: label}}))
	outcome, err := bus.StoreOutcome(t.Context(), &subjects.Outcome{Label: label, Ending: subjects.Ending{Status: api.Cancelled}, Call: "one"})
	must(t, err)
	return endedStream{t, bus, outcome}
}

// write stores a frame, and returns it as a reader finds it.
func (s endedStream) write(after uint64, frame subjects.Frame) subjects.Chunk {
	frame.Job, frame.Call = s.outcome.ID, s.outcome.Call
	must(s.t, s.bus.StoreChunk(s.t.Context(), &frame))
	chunk, err := s.bus.NextChunk(s.t.Context(), frame.Job, frame.Call, after)
	must(s.t, err)
	return chunk
}

func (s endedStream) packed() (all []subjects.Chunk) {
	for after := uint64(0); ; after = all[len(all)-1].Seq {
		chunks, err := s.bus.PackedChunks(s.t.Context(), s.outcome.ID, s.outcome.Call, after)
		must(s.t, err)
		if len(chunks) == 0 {
			return all
		}
		all = append(all, chunks...)
	}
}

func (s endedStream) hasFrames() bool {
	_, err := s.bus.NextChunk(s.t.Context(), s.outcome.ID, "", 0)
	return !errors.Is(err, subjects.ErrNotFound)
}

func (s endedStream) packRound() { must(s.t, s.bus.PackStreams(s.t.Context(), time.Now())) }

func dataFrame(n, size int) subjects.Frame {
	frame := subjects.Frame{Kind: subjects.FrameData, N: n, Data: make([]byte, size), More: n%2 == 0}
	_, _ = rand.Read(frame.Data) // it never fails
	return frame
}

func TestPacksHoldEachFrameOnceWithLateOnesAndThoseThatDoNotCompress(t *testing.T) {
	s := newEndedStream(t, natstest.Bus(t))
	want := []subjects.Chunk{s.write(0, subjects.Frame{Kind: subjects.FrameStart, N: 1, Ending: &subjects.Ending{Provider: "main"}})}
	last := want[0].Seq
	for n := 2; n <= 12; n++ {
		frame := dataFrame(n, subjects.FrameBytes)
		want = append(want, s.write(last, frame))
		last = want[len(want)-1].Seq
		if n == 3 { // its reply was lost
			last = s.write(last, frame).Seq
		}
	}
	s.packRound()
	if !s.hasFrames() {
		t.Error("the frames went in the round that packed them")
	}
	s.packRound()
	want = append(want, s.write(last, dataFrame(13, 10)))
	s.packRound()
	s.packRound()

	same := func(a, b subjects.Chunk) bool {
		sameData := slices.Equal(a.Data, b.Data)
		a.Data, b.Data = nil, nil
		return sameData && reflect.DeepEqual(a, b)
	}
	if got := s.packed(); s.hasFrames() || !slices.EqualFunc(got, want, same) {
		t.Errorf("the packs have %d frames, want the same %d; frames are left: %v", len(got), len(want), s.hasFrames())
	}
}

func TestAnEraseThatRacesWithPackingLeavesNothing(t *testing.T) {
	bus := natstest.Bus(t)
	for delay := range 40 {
		s := newEndedStream(t, bus)
		s.write(0, dataFrame(1, 10))
		erased := make(chan error)
		time.AfterFunc(time.Duration(delay)*25*time.Microsecond, func() { erased <- bus.Erase(t.Context(), s.outcome) })
		if err := bus.PackStreams(t.Context(), time.Now()); !errors.Is(err, subjects.ErrConflict) {
			must(t, err)
		}
		must(t, <-erased)
		if len(s.packed()) > 0 || s.hasFrames() {
			t.Fatal("text is left after an erase")
		}
	}
}

func TestAPackedStreamCountsAsItsPack(t *testing.T) {
	s := newEndedStream(t, natstest.Bus(t))
	s.write(0, subjects.Frame{Kind: subjects.FrameData, N: 1, Data: make([]byte, 100_000)})
	count := s.bus.NewStoredCount()
	before, err := count.Update(t.Context())
	must(t, err)
	s.packRound()
	after, err := count.Update(t.Context())
	must(t, err)
	if before["acme"] < 100_000 || after["acme"] > 2000 {
		t.Errorf("the tenant had %d bytes, and has %d", before["acme"], after["acme"])
	}
}

func TestAStateTakesAQueueMessageThatOnlyItNamesWithIt(t *testing.T) {
	s := newEndedStream(t, natstest.Bus(t))
	ctx, job := t.Context(), &subjects.Job{Label: s.outcome.Label, Targets: []subjects.Target{{Quota: "main"}}}
	job.Priority = "low"
	seq, err := s.bus.Enqueue(ctx, job)
	must(t, err)
	must(t, s.bus.SwapState(ctx, job.ID, &subjects.State{Seq: seq}))
	must(t, s.bus.NewStateSweep().Advance(ctx, time.Now()))
	state, err := s.bus.State(ctx, job.ID)
	must(t, err)
	if _, err := s.bus.Peek(ctx, seq); state.Revision != 0 || !errors.Is(err, subjects.ErrNotFound) {
		t.Errorf("the state is %+v, and reading the message gives %v", state, err)
	}
}
