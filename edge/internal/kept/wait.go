package kept

import (
	"errors"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/waiters"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

func (h *Handlers) WaitForJob(c *web.Ctx, who access.Caller) error {
	q, topic := c.NewQuery(), c.Query("topic", api.AIReady)
	timeout := q.Timeout()
	if topic != api.AIReady && topic != api.CoreReady {
		return api.UnknownTopic.Refuse("unknown topic %.64q; the topics are %s and %s", topic, api.CoreReady, api.AIReady).About("topic")
	} else if q.Err() != nil {
		return q.Err()
	}
	job := h.admitted.find(c.Params("id"), who.Scope, c.Config.Jobs.Retention)
	var signal *api.Signal
	poll := waiters.Poll{Topic: c.Params("id"), Timeout: timeout, Tenant: func() string { return job.Tenant }}
	if topic == api.CoreReady && subjects.IsID("job", poll.Topic) {
		id := strings.Clone(poll.Topic) // a signal can come after the request's memory is used again
		poll.Topic, poll.Listen = id, func(wake func()) (func(), error) { return h.Bus.OnJobReady(id, wake) }
	}
	if topic == api.AIReady && job != nil {
		poll.NotYet = func() bool { return !h.Waiters.MayHaveEnded(job.ID, job.CreatedAt) }
	}
	poll.Read = func(w *waiters.Waiter) (bool, error) {
		var found entry
		var err error
		switch {
		case topic == api.CoreReady:
			found, err = h.lookUp(c.Params("id"), who.Scope)
		case job == nil:
			found, err = h.lookUpEnd(c.Params("id"), who.Scope)
		default:
			found.outcome, err = h.outcomeFor(w, job)
		}
		if err != nil {
			return false, err
		}
		if job == nil && found.record != nil { // a parked waiter should not hold on to the prompt
			job = &subjects.Label{ID: found.record.ID, Tenant: found.record.Tenant}
		}
		signal = found.signal(topic)
		return signal != nil, nil
	}
	if err := h.Waiters.LongPoll(h.Stages.Accepting, c, poll); err != nil {
		return err
	} else if signal == nil {
		return c.SendStatus(fiber.StatusNoContent)
	}
	return c.JSON(signal)
}

// outcomeFor returns the outcome of the waiter's job, or nil if it has none yet.
func (h *Handlers) outcomeFor(w *waiters.Waiter, job *subjects.Label) (*subjects.Outcome, error) {
	if outcome := w.Outcome(); outcome != nil {
		return outcome, nil
	}
	outcome, err := h.Bus.Outcome(h.Stages.Running, job.ID, job.Tenant)
	if errors.Is(err, subjects.ErrNotFound) {
		return nil, nil
	}
	return outcome, err
}

// signal is nil while the job has neither reached the topic nor ended.
func (j entry) signal(topic string) *api.Signal {
	var at time.Time
	switch {
	case topic == api.CoreReady && j.record != nil && len(j.record.Inputs) == 0:
		at = j.record.CreatedAt
	case topic == api.CoreReady && !j.state.ReadyAt.IsZero():
		at = j.state.ReadyAt
	case j.outcome != nil:
		at = j.outcome.EndedAt
	default:
		return nil
	}
	return &api.Signal{Type: topic, JobID: j.label().ID, Status: j.status(), At: at.Truncate(time.Millisecond)}
}
