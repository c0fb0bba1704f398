package call

import (
	"errors"
	"slices"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/internal/lifecycle"
	"github.com/sluice-llm/sluice/internal/provider"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/subjects"
	"github.com/sluice-llm/sluice/workers/internal/cluster"
)

// keptJob is a call whose owner is storage. It stores the answer, then the outcome, and only then removes the
// queue message. So a crash in between costs a second delivery, never the answer.
type keptJob struct {
	*Call
	state  subjects.State
	frames int
}

func (k *keptJob) claim() (subjects.Ruling, error) {
	// Most jobs have no state yet, so the first try does not read it. If there is one, the write conflicts.
	for assumeNew := !k.message.Again && k.leg == 0; ; assumeNew = false {
		k.state = subjects.State{}
		if !assumeNew {
			state, err := k.node.Bus.State(k.node.Running, k.job.ID)
			if err != nil {
				return subjects.Ruling{}, err
			}
			k.state = state
		}
		ruling, workerDied := k.rule()
		// The outcome is read last, since the job's previous worker may have stored it a moment ago.
		if ended, err := k.ended(); ended || err != nil {
			return subjects.Ruling{Verdict: subjects.Gone}, err
		}
		if k.state.Leg > k.leg { // a move was cut short, and must be finished before this old message is removed
			return ruling, k.requeue(k.state)
		}
		if ruling.Verdict != subjects.Proceed {
			return ruling, nil
		}
		ruling, err := k.take(ruling.Progress, workerDied)
		if errors.Is(err, subjects.ErrConflict) {
			continue
		}
		if workerDied && err == nil {
			k.node.Metrics.Takeovers.Inc()
		}
		return ruling, err
	}
}

// take writes the claim to the job's state, unless the job has had too many takeovers or must wait for room.
func (k *keptJob) take(progress subjects.Progress, workerDied bool) (subjects.Ruling, error) {
	if workerDied {
		job, now := k.state.Apply(*k.job), time.Now()
		next := lifecycle.Next(&job, lifecycle.TakenOver{}, k.cfg.Retry, now)
		if next.Action == lifecycle.End {
			k.node.Log.Error("failing a job whose workers keep dying", "job", job.ID)
			_, err := k.node.Jobs.End(k.node.Running, job, next.Why)
			return subjects.Ruling{Verdict: subjects.Gone}, err
		}
		progress = next.Progress
	}
	if k.state.Worker != "" && k.state.Call != k.id && k.state.Leg == k.leg {
		progress.Steps = k.node.Jobs.WithLostCall(k.node.Running, *k.job, k.state)
	}
	ruling := subjects.Ruling{Verdict: subjects.Proceed, Progress: progress}
	hasRoom := k.takeSuspectRoom(progress)
	switch {
	case hasRoom:
		k.state.Worker, k.state.Call, k.state.Member = k.node.ID, k.id, k.job.Member
	case workerDied: // the takeover is stored, so that the next delivery does not count it again
		ruling, k.state.Worker = k.noRoomForSuspect(), ""
	default:
		return k.noRoomForSuspect(), nil
	}
	k.state.Progress, k.state.Seq, k.state.Blob, k.state.NotBefore = progress, k.message.Seq, k.job.Blob, time.Time{}
	return ruling, k.node.Bus.SwapState(k.node.Running, k.job.ID, &k.state)
}

// rule says what the job's state allows this delivery, and whether the job's last worker died while it ran it.
func (k *keptJob) rule() (_ subjects.Ruling, workerDied bool) {
	state, later := k.state, subjects.Ruling{Verdict: subjects.Later, Delay: k.node.Lease()}
	switch {
	case state.Revision == 0 || state.Leg < k.leg:
		return subjects.Ruling{Verdict: subjects.Proceed, Progress: k.job.Progress}, false
	case state.Leg > k.leg || state.Seq != 0 && state.Seq != k.message.Seq:
		return subjects.Ruling{Verdict: subjects.Gone}, false
	case state.NotBefore.After(k.node.Clock.Now()):
		later.Delay = state.NotBefore.Sub(k.node.Clock.Now())
		return later, false
	case state.Worker != "" && state.Call != k.id:
		// A lane's new consumer also delivers jobs that are running. If their worker does not answer, it has
		// one lease before the job is taken from it.
		runs, err := k.node.Bus.RunsCall(k.node.Running, state.Worker, state.Call)
		if runs || err != nil && !k.message.Again {
			return later, false
		}
		workerDied = err != nil
	}
	return subjects.Ruling{Verdict: subjects.Proceed, Progress: state.Progress}, workerDied
}

func (k *keptJob) ended() (bool, error) {
	_, err := k.node.Bus.Outcome(k.node.Running, k.job.ID, k.job.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return false, nil
	}
	return err == nil, err
}

func (k *keptJob) confirm() error {
	state, err := k.node.Bus.State(k.node.Running, k.job.ID)
	if err != nil {
		return err
	}
	ended, err := k.ended()
	if ended || state.Call != k.id {
		return errUnwanted
	}
	return err
}

// abandon lets go of a job that has ended, or that another worker has taken over.
func (k *keptJob) abandon(*provider.Result) {
	if ended, _ := k.ended(); ended {
		k.removeMessage()
	} else {
		k.handBack(k.node.Lease())
	}
}

func (k *keptJob) storeChunk(frame subjects.Frame) error {
	k.frames++
	frame.Job, frame.Call, frame.N = k.job.ID, k.id, k.frames
	// While the stream is full it waits. Giving up would mean paying for the call again.
	for {
		err := k.node.Bus.StoreChunk(k.ctx, &frame)
		if !errors.Is(err, subjects.ErrFull) {
			return err
		}
		k.node.Warn("store a chunk", err)
		if !async.Sleep(k.ctx, cluster.RetryPause) {
			return err
		}
	}
}

func (k *keptJob) Start(header map[string]string) error {
	opening := k.opening()
	opening.Response = &subjects.Response{Header: header}
	return k.storeChunk(subjects.Frame{Kind: subjects.FrameStart, Ending: &opening})
}

func (k *keptJob) Events(sse []byte) error {
	k.transcript.add(sse)
	left := len(sse)
	for part := range slices.Chunk(sse, subjects.FrameBytes) {
		left -= len(part)
		if err := k.storeChunk(subjects.Frame{Kind: subjects.FrameData, Data: part, More: left > 0}); err != nil {
			return err
		}
	}
	return nil
}

func (k *keptJob) end(ending subjects.Ending, body []byte) {
	if k.streamed && ending.Status == api.Succeeded {
		events, err := k.streamedEvents()
		if err != nil {
			k.node.Warn("read a stream back", err)
			k.handBack(0)
			return
		}
		body, err = wire.Assemble(wire.Endpoint(k.job.Endpoint), events)
		if err != nil {
			body = events // the stream is complete, so it is stored as it came
		}
		// The other headers describe the stream.
		dropped := ending.Response.Header[provider.HeaderDropped]
		ending.Response.Header = nil
		if dropped != "" {
			ending.Response.Header = map[string]string{provider.HeaderDropped: dropped}
		}
	}
	mine := &subjects.Outcome{Label: k.job.Label, Ending: ending, Call: k.id}
	// The answer is paid for, so storing it is tried again for as long as the lease holds.
	for {
		err := k.storeOutcome(mine, body)
		if err == nil {
			k.removeMessage()
			return
		}
		k.node.Warn("store an outcome", err)
		if !async.Sleep(k.ctx, cluster.RetryPause) {
			k.handBack(0)
			return
		}
	}
}

func (k *keptJob) storeOutcome(mine *subjects.Outcome, body []byte) error {
	if response := mine.Response; response != nil && response.Key+response.Blob == "" {
		stored := *response
		if err := k.node.Bus.StoreAnswer(k.node.Running, k.job.ID, k.id, &stored, body); err != nil {
			return err
		}
		*response = stored
	}
	first, err := k.node.Bus.StoreOutcome(k.node.Running, mine)
	if err == nil && mine.Response != nil && (first.Outside || first.Call != k.id) {
		k.node.Warn("drop an answer that came second", k.node.Bus.DropAnswer(k.node.Running, mine.Response))
	}
	return err
}

func (k *keptJob) putBack(next lifecycle.Decision) {
	k.claimed.Store(false)
	state, moves := k.state, next.Action == lifecycle.Move
	state.Progress, state.Worker = next.Progress, ""
	if next.Delay > 0 {
		state.NotBefore = k.node.Clock.Now().Add(next.Delay)
	}
	if moves {
		state.Seq = 0
	}
	if next.Route != nil {
		state.Route = &subjects.Route{Targets: next.Route}
	}
	err := k.node.Bus.SwapState(k.node.Running, k.job.ID, &state)
	if err == nil && moves {
		err = k.requeue(state)
		if err == nil {
			k.removeMessage()
			return
		}
	} else if err == nil && next.Progress.Failures == 0 { // it waits for its turn again
		err = k.node.Jobs.TimeMaxWait(k.node.Running, k.job)
	}
	if !errors.Is(err, subjects.ErrConflict) {
		k.node.Warn("put a job back", err)
	}
	// If a write failed, the next delivery's claim reads the state and carries on from there.
	k.handBack(next.Delay)
}
