package edge

import (
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// longPoll calls look until that reports success, whenever the topic is signalled and once more at the
// timeout. A stopping edge times out early, so that the client comes back to another.
func (e *Edge) longPoll(c *fiber.Ctx, topic string, timeout time.Duration, look func(*waiter) (bool, error)) error {
	conn := connOf(c)
	w, full := e.waiters.add(topic, conn)
	if full != nil { // one that need not wait is served all the same
		if found, err := look(new(waiter)); found || err != nil || timeout == 0 {
			return err
		}
		return full
	}
	defer conn.SetReadDeadline(time.Time{}) //nolint:errcheck // it fails only on a closed connection
	defer w.remove()
	deadline := time.Now().Add(timeout)
	for {
		last := !time.Now().Before(deadline)
		if found, err := aside(look, w); found || err != nil || last || e.admitting.Err() != nil {
			return err
		}
		if conn.Park(w.woken, deadline) {
			return errHungUp
		} else if e.admitting.Err() != nil {
			return nil
		}
	}
}

// aside runs look on another goroutine. A request to NATS would double the stack of this one, which
// is most of what a parked waiter holds.
func aside(look func(*waiter) (bool, error), w *waiter) (found bool, err error) {
	done := make(chan any, 1)
	async.Go(func() {
		defer func() { done <- recover() }()
		found, err = look(w)
	})
	if fault := <-done; fault != nil {
		panic(fault) // here it costs one request, and not the process
	}
	return found, err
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
