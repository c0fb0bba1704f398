package workers

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
)

// keptCourier stores a kept job's answer, and then its outcome, and only then removes its message:
// a crash in between costs a second delivery, never the answer.
type keptCourier struct {
	*call
	state  subjects.State
	frames int
	events []byte
}

func (k *keptCourier) check() (subjects.Ruling, error) {
	// Most jobs have no state yet. If this one has, the write below finds out.
	for guess := !k.delivery.Again && k.leg == 0; ; guess = false {
		var err error
		if k.state = (subjects.State{}); !guess {
			if k.state, err = k.w.Bus.State(k.w.living, k.job.ID); err != nil {
				return subjects.Ruling{}, err
			}
		}
		ruling := k.rule()
		// The outcome is read last, since the worker that rule asked may have just stored it.
		if ended, err := k.ended(); ended || err != nil {
			return subjects.Ruling{Verdict: subjects.Gone}, err
		}
		if k.state.Leg > k.leg { // a move that was cut short is finished before its old message goes
			return ruling, k.w.requeue(k.w.living, *k.job, k.state)
		}
		if ruling.Verdict != subjects.Proceed {
			return ruling, nil
		}
		k.state.Progress, k.state.Seq, k.state.Blob = ruling.Progress, k.delivery.Seq, k.job.Blob
		k.state.Worker, k.state.Call, k.state.NotBefore = k.w.id, k.id, time.Time{}
		if err := k.w.Bus.SwapState(k.w.living, k.job.ID, &k.state); !errors.Is(err, subjects.ErrConflict) {
			return ruling, err
		}
	}
}

// rule says what the job's state allows this delivery.
func (k *keptCourier) rule() subjects.Ruling {
	state, later := k.state, subjects.Ruling{Verdict: subjects.Later, Delay: k.w.Settings.Current().Jobs.Lease}
	switch {
	case state.Revision == 0 || state.Leg < k.leg:
		return subjects.Ruling{Verdict: subjects.Proceed, Progress: k.job.Progress}
	case state.Leg > k.leg || state.Seq != 0 && state.Seq != k.delivery.Seq:
		return subjects.Ruling{Verdict: subjects.Gone}
	case state.NotBefore.After(k.w.clock.now()):
		later.Delay = state.NotBefore.Sub(k.w.clock.now())
		return later
	case state.Worker != "" && state.Call != k.id:
		// A lane that was made anew delivers running jobs too. Their worker, if silent, gets its lease.
		if runs, err := k.w.Bus.RunsCall(k.w.living, state.Worker, state.Call); runs || err != nil && !k.delivery.Again {
			return later
		}
	}
	return subjects.Ruling{Verdict: subjects.Proceed, Progress: state.Progress}
}

func (k *keptCourier) ended() (bool, error) {
	_, err := k.w.Bus.Outcome(k.w.living, k.job.ID, k.job.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (k *keptCourier) beat() error {
	state, err := k.w.Bus.State(k.w.living, k.job.ID)
	if err != nil {
		return err
	}
	ended, err := k.ended()
	if ended || state.Call != k.id {
		return errUnwanted
	}
	return err
}

// yield lets go of a job that has ended, or that another worker has taken over.
func (k *keptCourier) yield(*provider.Result) {
	if ended, _ := k.ended(); ended {
		k.done()
	} else {
		k.handBack(k.w.Settings.Current().Jobs.Lease)
	}
}

func (k *keptCourier) store(frame subjects.Frame) error {
	k.frames++
	frame.Job, frame.Call, frame.N = k.job.ID, k.id, k.frames
	// Giving up on a full stream would only pay for the call again.
	for {
		err := k.w.Bus.StoreChunk(k.ctx, &frame)
		if !errors.Is(err, subjects.ErrFull) {
			return err
		}
		if k.w.warn("store a chunk", err); !async.Sleep(k.ctx, busyTick) {
			return err
		}
	}
}

func (k *keptCourier) Start(header map[string]string) error {
	opening := k.opening()
	opening.Response = &subjects.Response{Header: header}
	return k.store(subjects.Frame{Kind: subjects.FrameStart, Ending: &opening})
}

func (k *keptCourier) Events(sse []byte) error {
	k.events = append(k.events, sse...)
	left := len(sse)
	for part := range slices.Chunk(sse, subjects.FrameBytes) {
		left -= len(part)
		if err := k.store(subjects.Frame{Kind: subjects.FrameData, Data: part, More: left > 0}); err != nil {
			return err
		}
	}
	return nil
}

func (k *keptCourier) end(ending subjects.Ending, body []byte) {
	if k.streamed && ending.Status == api.Succeeded {
		var err error
		if body, err = wire.Assemble(wire.Endpoint(k.job.Endpoint), k.events); err != nil {
			body = k.events // the answer is whole, if not in a form that can be joined
		}
		ending.Response.Header = nil
	}
	mine := &subjects.Outcome{Label: k.job.Label, Ending: ending, Call: k.id}
	// The answer is paid for, so it is held on to for as long as the lease is.
	for {
		err := k.conclude(mine, body)
		if err == nil {
			k.done()
			return
		}
		if k.w.warn("store an outcome", err); !async.Sleep(k.ctx, busyTick) {
			k.handBack(0)
			return
		}
	}
}

func (k *keptCourier) conclude(mine *subjects.Outcome, body []byte) error {
	if response := mine.Response; response != nil && response.Key+response.Blob == "" {
		stored := *response
		if err := k.w.Bus.StoreAnswer(k.w.living, k.job.ID, k.id, &stored, body); err != nil {
			return err
		}
		*response = stored
	}
	first, err := k.w.Bus.StoreOutcome(k.w.living, mine)
	if err == nil && mine.Response != nil && (first.Outside || first.Call != k.id) {
		k.w.warn("drop an answer that came second", k.w.Bus.DropAnswer(k.w.living, mine.Response))
	}
	return err
}

func (k *keptCourier) again(next subjects.Progress, delay time.Duration) {
	k.claimed.Store(false)
	state := k.state
	state.Progress, state.Worker = next, ""
	if delay > 0 {
		state.NotBefore = k.w.clock.now().Add(delay)
	}
	if next.Leg != k.leg {
		state.Seq = 0
	}
	err := k.w.Bus.SwapState(k.w.living, k.job.ID, &state)
	if err == nil && next.Leg != k.leg {
		if err = k.w.requeue(k.w.living, *k.job, state); err == nil {
			k.done()
			return
		}
	} else if err == nil && next.Failures == 0 { // it waits for its turn again
		err = k.w.Jobs.TimeMaxWait(k.w.living, k.job)
	}
	if !errors.Is(err, subjects.ErrConflict) {
		k.w.warn("put a job back", err)
	}
	// Whatever went wrong, the next delivery's check sorts it out.
	k.handBack(delay)
}
