package tier

import (
	"context"
	"errors"
	"slices"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
	"github.com/sluice-llm/sluice/subjects"
)

// end stores a job's answer, then its outcome, and then removes its message. It reports whether the outcome is this
// call's, since a cancel may have come first.
func (r *Runner) end(ctx context.Context, j queuedJob, call string, ending subjects.Ending, body []byte) (counted bool, err error) {
	bus := r.node.Bus
	if j.Stream && ending.Status == api.Succeeded {
		err = r.storeAsStream(ctx, j, call, ending, body)
	}
	if ending.Response != nil && err == nil {
		err = bus.StoreAnswer(ctx, j.ID, call, ending.Response, body)
	}
	if err != nil {
		return false, err
	}
	first, err := bus.StoreOutcome(ctx, &subjects.Outcome{Label: j.Label, Ending: ending, Call: call})
	if err != nil {
		return false, err
	}
	counted = first.Call == call && !first.Outside
	if !counted && ending.Response != nil {
		err = bus.DropAnswer(ctx, ending.Response)
	}
	return counted, errors.Join(err, bus.DequeueJob(ctx, j.ID, j.Seq))
}

// storeAsStream stores the events that the job's readers expect. A batch has only whole answers.
func (r *Runner) storeAsStream(ctx context.Context, j queuedJob, call string, ending subjects.Ending, body []byte) error {
	var events []byte
	_ = r.contain(func() { events, _ = wire.Replay(wire.Endpoint(j.Endpoint), body) }) // an answer with no events can still be read whole
	opening := subjects.Ending{Provider: ending.Provider, Model: ending.Model, Attempts: ending.Attempts, QueueMS: ending.QueueMS}
	opening.Response = &subjects.Response{Header: ending.Response.Header}
	frame := subjects.Frame{Kind: subjects.FrameStart, Job: j.ID, Call: call, N: 1, Ending: &opening}
	err := r.node.Bus.StoreChunk(ctx, &frame)
	left := len(events)
	for part := range slices.Chunk(events, subjects.FrameBytes) {
		if err != nil {
			break
		}
		left -= len(part)
		frame = subjects.Frame{Kind: subjects.FrameData, Job: j.ID, Call: call, N: frame.N + 1, Data: part, More: left > 0}
		err = r.node.Bus.StoreChunk(ctx, &frame)
	}
	return err
}

// storeOwners records whose the ids of a stored response are, before the job's caller can have them.
func (r *Runner) storeOwners(ctx context.Context, j queuedJob, ids []responses.ID) error {
	if !r.node.Bus.KeepsOwners() {
		return nil
	}
	target := j.Listed()
	for _, id := range ids {
		owner := subjects.IDOwner{Tenant: j.Tenant, Provider: target.Provider, Model: target.Model, Conversation: id.Conversation}
		if err := r.node.Bus.StoreOwner(ctx, id.Text, owner); err != nil {
			return err
		}
	}
	return nil
}
