package kept

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// eventID names an event by the chunk in which it starts, and its place among those that start there.
type eventID struct {
	chunk uint64
	index int
}

type followOptions struct {
	// until ends the following.
	until context.Context
	// numbered gives each event its id, and after skips the events up to that one.
	numbered bool
	after    eventID
}

// follower is the source of a kept job's answer.
type follower struct {
	followOptions
	h      *Handlers
	job    *subjects.Label
	waiter *waiters.Waiter
	stops  []func()
	// room is for a whole answer.
	room *memory.Claim

	// call is the provider call whose stream is read. committed is set once some of it has been sent,
	// after which the follower cannot switch to another call.
	call      string
	committed bool
	// ended is set once the job is known to have ended, so that its frames may have been packed.
	ended   bool
	opening *subjects.Ending
	seq     uint64
	frame   int
	// partial holds chunks that end in the middle of an event. The first of them is at partialSeq.
	partial    []byte
	partialSeq uint64
	// closing holds the stream's final events. They wait for the job's outcome: if the worker dies before
	// that is stored, the job runs again and gets another answer.
	closing []byte
}

// Follow admits a call that came with an idempotency key, and reads its answer. It takes the waiter's place first, so
// that a call which is refused makes no job.
func (h *Handlers) Follow(c *web.Ctx, tenant string, admit func() (*subjects.Record, error)) (*subjects.Label, relay.Source, error) {
	w := h.Waiters.New(c, waiters.Call)
	if err := w.TakePlace(tenant, c.Config.Jobs.MaxWaiters); err != nil {
		return nil, nil, err
	}
	record, err := admit()
	if err != nil {
		w.Remove()
		return nil, nil, err
	}
	job := record.Label // a copy, so that the wait does not hold on to the prompt
	f, err := h.follow(w, &job, followOptions{until: h.Stages.Grace})
	return &job, f, err
}

// follow takes over a waiter that has a place.
func (h *Handlers) follow(w *waiters.Waiter, job *subjects.Label, options followOptions) (*follower, error) {
	w.Listen(job.ID)
	f := &follower{followOptions: options, h: h, job: job, waiter: w, room: h.Jobs.Memory.Claim(memory.Answering, job.Tenant)}
	stopWaking := context.AfterFunc(options.until, w.Wake)
	f.stops = []func(){w.Remove, f.room.Release, func() { stopWaking() }}
	if job.Stream {
		stop, err := h.Bus.OnChunk(job.ID, w.Wake)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.stops = append(f.stops, stop)
	}
	return f, nil
}

func (f *follower) Changed() <-chan struct{} { return f.waiter.Woken() }

func (f *follower) Close() {
	for _, stop := range f.stops {
		stop()
	}
}

func (f *follower) Poll() (held.Update, error) {
	if f.until.Err() != nil {
		return held.Update{}, web.ErrShuttingDown
	} else if f.waiter.GaveWay() {
		return held.Update{}, waiters.ErrGaveWay
	}
	if f.committed {
		update, err := f.readEvents()
		if err != nil || len(update.Data) > 0 {
			return update, err
		}
	}
	// The job is read before its chunks: once it has ended or moved on, no more of them can come.
	outcome, current, err := f.readJob()
	if err != nil {
		return held.Update{}, err
	}
	f.ended = outcome != nil
	if !f.committed && f.call != current {
		f.call, f.opening, f.seq, f.frame, f.partial, f.closing = current, nil, 0, 0, nil, nil
	}
	update, err := f.readEvents()
	switch {
	case err != nil || len(update.Data) > 0:
	case f.call != current:
		restarted := api.StreamInterrupted.Refuse("the job's worker was lost and its answer was begun anew; read it again from the start")
		update.Ending = &subjects.Ending{Status: api.Failed, Error: restarted.JobError()}
	case outcome == nil:
	case len(f.closing) > 0 && !outcome.Outside:
		update.Opening, update.Data = cmp.Or(f.opening, &subjects.Ending{}), f.closing
		f.committed, f.closing = true, nil
	case f.committed || outcome.Response == nil:
		update.Ending = &outcome.Ending
	case f.job.Stream && outcome.Error == nil:
		err = relay.ErrErased
	default:
		update.Ending = &outcome.Ending
		update.Data, err = f.h.loadAnswer(outcome, func(size int64) error { return f.room.WaitBriefly(f.until, size) })
	}
	return update, err
}

// readJob returns the job's outcome if it has one, and the id of its current call.
func (f *follower) readJob() (*subjects.Outcome, string, error) {
	outcome, err := f.h.outcomeFor(f.waiter, f.job)
	if outcome != nil {
		return outcome, outcome.Call, nil
	} else if err != nil || !f.job.Stream {
		return nil, "", err
	}
	state, err := f.h.Bus.State(f.h.Stages.Running, f.job.ID)
	if err == nil && state.Revision == 0 && f.call != "" { // it may have ended since, and lost its state
		outcome, err = f.h.outcomeFor(f.waiter, f.job)
	}
	if outcome != nil {
		return outcome, outcome.Call, nil
	}
	return nil, state.Call, err
}

// readEvents reads chunks until it has whole events, or there are no more.
func (f *follower) readEvents() (held.Update, error) {
	var events []byte
	for f.job.Stream && f.call != "" && len(events) == 0 {
		chunks, err := f.nextChunks()
		if err != nil {
			return held.Update{}, err
		} else if len(chunks) == 0 {
			break
		}
		for _, chunk := range chunks {
			events = append(events, f.addChunk(chunk)...)
		}
	}
	f.committed = f.committed || len(events) > 0
	if !f.committed {
		return held.Update{}, nil
	}
	return held.Update{Opening: cmp.Or(f.opening, &subjects.Ending{}), Data: events}, nil
}

// nextChunks reads the next frame, or several that are packed. A frame out of turn may be a late write that
// follows packed ones.
func (f *follower) nextChunks() ([]subjects.Chunk, error) {
	chunk, err := f.h.Bus.NextChunk(f.h.Stages.Running, f.job.ID, f.call, f.seq)
	found := err == nil
	switch {
	case found && chunk.N == f.frame+1:
		return []subjects.Chunk{chunk}, nil
	case !found && !errors.Is(err, subjects.ErrNotFound):
		return nil, err
	case !found && !f.ended:
		return nil, nil
	}
	packed, err := f.h.Bus.PackedChunks(f.h.Stages.Running, f.job.ID, f.call, f.seq)
	if found && len(packed) == 0 {
		return []subjects.Chunk{chunk}, err
	}
	return packed, err
}

func (f *follower) addChunk(chunk subjects.Chunk) (events []byte) {
	f.seq = chunk.Seq
	if chunk.N <= f.frame {
		return nil // a write that was repeated
	}
	f.frame = chunk.N
	if chunk.Kind == subjects.FrameStart {
		f.opening = chunk.Ending
	}
	if len(f.partial) == 0 {
		f.partialSeq = chunk.Seq
	}
	f.partial = append(f.partial, chunk.Data...)
	if chunk.More {
		return nil
	}
	events, f.partial = f.partial, nil
	if wire.EndsStream(events) {
		f.closing = f.number(events)
		return nil
	}
	return f.number(events)
}

func (f *follower) number(events []byte) []byte {
	if !f.numbered {
		return events
	}
	var numbered []byte
	for i, event := range wire.SplitEvents(events) {
		if f.partialSeq != f.after.chunk || i > f.after.index {
			numbered = append(fmt.Appendf(numbered, "id: %d-%d\n", f.partialSeq, i), event...)
		}
	}
	return numbered
}
