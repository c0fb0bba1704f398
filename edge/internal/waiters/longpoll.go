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

const (
	// maxReads bounds the reads under way, each of which takes a large stack.
	maxReads = 128
	// maxTurnWait bounds the wait for a turn. While NATS stalls, the timeouts of the reads ahead would add up.
	maxTurnWait = time.Second
)

// readers runs long-polls' reads from NATS on other goroutines. A read would double the stack of the
// long-poll's own goroutine, and that stack is much of the memory that a parked long-poll holds.
type readers struct{ turns chan struct{} }

func newReaders() readers { return readers{turns: make(chan struct{}, maxReads)} }

func (r readers) awaitTurn() (end func()) {
	select {
	case r.turns <- struct{}{}:
		return func() { <-r.turns }
	case <-time.After(maxTurnWait):
		return func() {}
	}
}

func (r readers) run(read func(*Waiter) (bool, error), w *Waiter) (found bool, err error) {
	defer r.awaitTurn()()
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		found, err = read(w)
	}()
	if fault := <-done; fault != nil {
		panic(fault) // here it costs one request, and not the process
	}
	return found, err
}
