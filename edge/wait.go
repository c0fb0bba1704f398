package edge

import (
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

func (e *Edge) waitForJob(c *fiber.Ctx, who caller) error {
	q, topic := query{c: c}, c.Query("topic", api.AIReady)
	timeout := q.timeout()
	if topic != api.AIReady && topic != api.CoreReady {
		return api.UnknownTopic.Refuse("unknown topic %.64q; the topics are %s and %s", topic, api.CoreReady, api.AIReady).About("topic")
	} else if q.err != nil {
		return q.err
	}
	var job *subjects.Label
	var signal *api.Signal
	err := e.longPoll(c, c.Params("id"), timeout, func(w *waiter) (bool, error) {
		var found entry
		var err error
		switch {
		case topic == api.CoreReady:
			found, err = e.lookUp(c.Params("id"), who.scope)
		case job == nil:
			found, err = e.lookUpEnd(c.Params("id"), who.scope)
		default:
			found.outcome, err = e.outcomeFor(w, job)
		}
		if err != nil {
			return false, err
		}
		if job == nil && found.record != nil { // a parked waiter should not hold on to the prompt
			job = &subjects.Label{ID: found.record.ID, Tenant: found.record.Tenant}
		}
		signal = found.signal(topic)
		return signal != nil, nil
	})
	if err != nil {
		return err
	} else if signal == nil {
		return c.SendStatus(fiber.StatusNoContent)
	}
	return c.JSON(signal)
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
