package kept

import (
	"errors"
	"fmt"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/held"
	"github.com/sluice-llm/sluice/edge/internal/relay"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// resume goes back to the chunk in which the reader's last event started.
func (f *follower) resume() error {
	call, err := f.h.Bus.CallOfChunk(f.h.Stages.Running, f.job.ID, f.after.chunk)
	if errors.Is(err, subjects.ErrNotFound) {
		return errBadEventID
	}
	f.call, f.committed, f.seq = call, true, f.after.chunk-1
	return err
}

var errBadEventID = api.InvalidCursor.Refuse("Last-Event-ID is not the id of one of this job's events").About("Last-Event-ID")

func (h *Handlers) StreamJob(c *web.Ctx, who access.Caller) error {
	found, err := h.lookUp(c.Params("id"), who.Scope)
	if err != nil {
		return err
	}
	options, lastID := followOptions{until: h.Stages.Accepting, numbered: true}, c.Get("Last-Event-ID")
	switch {
	case !found.label().Stream:
		return api.WrongState.Refuse(`the job's body has no "stream": true; read its result instead`)
	case found.record != nil && found.record.Erased:
		return relay.ErrErased
	case lastID == relay.LastEventID:
		return c.SendStatus(fiber.StatusNoContent) // this stops an EventSource
	case lastID != "":
		_, err := fmt.Sscanf(lastID, "%d-%d", &options.after.chunk, &options.after.index)
		if err != nil || options.after.chunk == 0 {
			return errBadEventID
		}
	}
	w := h.Waiters.New(c, waiters.Stream)
	if err := w.TakePlace(found.label().Tenant, c.Config.Jobs.MaxWaiters); err != nil {
		return err
	}
	job := *found.label() // a copy, so that the stream does not hold on to the prompt
	f, err := h.follow(w, &job, options)
	if err != nil {
		return err
	}
	if lastID != "" {
		err = f.resume()
	}
	var first held.Update
	if err == nil {
		first, err = f.Poll()
	}
	if err != nil {
		f.Close()
		return err
	}
	if lastID != "" && len(first.Data) == 0 && first.Ending != nil && first.Ending.Error == nil {
		f.Close()
		return c.SendStatus(fiber.StatusNoContent)
	}
	r := relay.New(c, &job, f, func(int) {})
	r.Resumable = true
	r.Stream(c, first)
	return nil
}
