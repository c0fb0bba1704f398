package edge

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// lastEventID is the id of the error event that ends a stream which did not succeed.
const lastEventID = "end"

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
	edge   *Edge
	job    *subjects.Label
	waiter *waiter
	stops  []func()

	// call is the one whose stream is read. Once some of it has gone out, committed forbids another.
	call      string
	committed bool
	opening   *subjects.Ending
	seq       uint64
	frame     int
	// partial holds the chunks that do not end on an event's end yet, from the one at partialSeq.
	partial    []byte
	partialSeq uint64
	// closing holds the events that call the answer whole. They wait for its outcome, since until then
	// the worker's death would give the job another answer.
	closing []byte
}

func (e *Edge) follow(job *subjects.Label, options followOptions) (*follower, error) {
	w, err := e.waiters.add(job.ID, nil)
	if err != nil {
		return nil, err
	}
	f := &follower{followOptions: options, edge: e, job: job, waiter: w}
	stopWaking := context.AfterFunc(options.until, w.wake)
	f.stops = []func(){w.remove, func() { stopWaking() }}
	if job.Stream {
		stop, err := e.Bus.OnChunk(job.ID, w.wake)
		if err != nil {
			f.Close()
			return nil, err
		}
		f.stops = append(f.stops, stop)
	}
	return f, nil
}

func (f *follower) Changed() <-chan struct{} { return f.waiter.woken }

func (f *follower) Close() {
	for _, stop := range f.stops {
		stop()
	}
}

func (f *follower) Poll() (held.Update, error) {
	if f.until.Err() != nil {
		return held.Update{}, errShuttingDown
	}
	if f.committed {
		if update, err := f.readEvents(); err != nil || len(update.Data) > 0 {
			return update, err
		}
	}
	// The job is read before its chunks: once it has ended or moved on, no more of them can come.
	outcome, current, err := f.readJob()
	if err != nil {
		return held.Update{}, err
	}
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
		err = errErased
	default:
		update.Ending = &outcome.Ending
		update.Data, err = f.edge.answerOf(outcome)
	}
	return update, err
}

// readJob returns the job's outcome if it has one, and its valid call.
func (f *follower) readJob() (*subjects.Outcome, string, error) {
	outcome, err := f.edge.outcomeFor(f.waiter, f.job)
	if outcome != nil {
		return outcome, outcome.Call, nil
	} else if err != nil || !f.job.Stream {
		return nil, "", err
	}
	state, err := f.edge.Bus.State(f.edge.living, f.job.ID)
	return nil, state.Call, err
}

// readEvents reads chunks up to the next that ends on an event's end.
func (f *follower) readEvents() (held.Update, error) {
	var events []byte
	for f.job.Stream && f.call != "" && len(events) == 0 {
		chunk, err := f.edge.Bus.NextChunk(f.edge.living, f.job.ID, f.call, f.seq)
		if errors.Is(err, subjects.ErrNotFound) {
			break
		} else if err != nil {
			return held.Update{}, err
		}
		events = f.takeIn(chunk)
	}
	if f.committed = f.committed || len(events) > 0; !f.committed {
		return held.Update{}, nil
	}
	return held.Update{Opening: cmp.Or(f.opening, &subjects.Ending{}), Data: events}, nil
}

func (f *follower) takeIn(chunk subjects.Chunk) (events []byte) {
	if f.seq = chunk.Seq; chunk.N <= f.frame {
		return nil // a write that was repeated
	}
	if f.frame = chunk.N; chunk.Kind == subjects.FrameStart {
		f.opening = chunk.Ending
	}
	if len(f.partial) == 0 {
		f.partialSeq = chunk.Seq
	}
	if f.partial = append(f.partial, chunk.Data...); chunk.More {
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
