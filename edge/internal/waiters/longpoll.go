package waiters

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/web"
)

// LongPoll calls read until that reports success: at once, whenever the topic is signalled, and at the
// timeout. It returns early when until ends and the waiters are woken, so that the client moves to another edge.
func (ws *Set) LongPoll(until context.Context, c *web.Ctx, topic string, timeout time.Duration, read func(*Waiter) (bool, error)) error {
	conn := c.Conn()
	w, full := ws.add(c, topic, conn)
	if full != nil { // a request that need not wait is still served
		found, err := read(new(Waiter))
		if found || err != nil || timeout == 0 {
			return err
		}
		return full
	}
	defer conn.SetReadDeadline(time.Time{}) //nolint:errcheck // it fails only on a closed connection
	defer w.Remove()
	deadline := time.Now().Add(timeout)
	for {
		last := !time.Now().Before(deadline)
		found, err := ws.readers.run(read, w)
		if found || err != nil || last || until.Err() != nil {
			return err
		}
		left := conn.Park(w.woken, deadline)
		if left {
			return web.ErrHungUp
		} else if until.Err() != nil {
			return nil
		}
	}
}
