package edge

import (
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects"
)

// longPoll calls look until that reports success, whenever the topic is signalled and once more at the
// timeout. A stopping edge times out early, so that the client comes back to another.
func (e *Edge) longPoll(c *fiber.Ctx, topic string, timeout time.Duration, look func(*waiter) (bool, error)) error {
	w, full := e.waiters.add(topic)
	if full != nil { // one that need not wait is served all the same
		if found, err := look(new(waiter)); found || err != nil || timeout == 0 {
			return err
		}
		return full
	}
	defer w.remove()
	if found, err := look(w); found || err != nil || timeout == 0 {
		return err
	}
	gone, stopWatching := connOf(c).Watch()
	defer stopWatching()
	deadline := time.NewTimer(timeout)
	defer deadline.Stop()
	for last := false; ; {
		select {
		case <-w.woken:
		case <-deadline.C:
			last = true
		case <-e.admitting.Done():
			return nil
		case <-gone:
			return errHungUp
		}
		if found, err := look(w); found || err != nil || last {
			return err
		}
	}
}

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
