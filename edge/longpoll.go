package edge

import (
	"time"

	"github.com/gofiber/fiber/v2"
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
		if found, err := e.lookout.run(look, w); found || err != nil || last || e.admitting.Err() != nil {
			return err
		}
		if conn.Park(w.woken, deadline) {
			return errHungUp
		} else if e.admitting.Err() != nil {
			return nil
		}
	}
}
