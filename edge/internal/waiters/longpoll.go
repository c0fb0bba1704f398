package waiters

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/edge/internal/web"
)

// Poll is what a long-poll waits for.
type Poll struct {
	Topic   string
	Timeout time.Duration
	// Listen, if set, subscribes to a further signal.
	Listen func(wake func()) (stop func(), err error)
	// NotYet, if set, is asked once the waiter listens. It spares the first Read if that would find nothing.
	NotYet func() bool
	// Read reports whether the wait is over.
	Read func(*Waiter) (bool, error)
	// Tenant says whose place the wait takes. It is called after the first Read, since a job's token names no tenant.
	Tenant func() string
}

// LongPoll reads until that succeeds: at once, whenever the topic is signalled, and at the timeout. A request that
// need not wait takes no place. It returns early, as at the timeout, if it has to give way to another tenant, or if
// until ends and the waiters are woken, so that the client moves to another edge.
func (ws *Set) LongPoll(until context.Context, c *web.Ctx, poll Poll) error {
	w := ws.New(c, longPoll)
	w.Listen(poll.Topic)
	defer w.conn.SetReadDeadline(time.Time{}) //nolint:errcheck // it fails only on a closed connection
	defer w.Remove()
	if poll.Listen != nil {
		stop, err := poll.Listen(func() { ws.wakeTopic(poll.Topic, nil) })
		if err != nil {
			return err
		}
		defer stop()
	}
	deadline := time.Now().Add(poll.Timeout)
	for first := true; ; first = false {
		last := !time.Now().Before(deadline) || until.Err() != nil
		if !first || last || poll.NotYet == nil || !poll.NotYet() {
			found, err := ws.readers.run(poll.Read, w)
			if found || err != nil || last || until.Err() != nil {
				return err
			}
		}
		if first {
			if err := w.TakePlace(poll.Tenant(), c.Config.Jobs.MaxWaiters); err != nil {
				return err
			}
		}
		left := w.conn.Park(w.woken, deadline)
		if left {
			return web.ErrHungUp
		} else if until.Err() != nil || w.GaveWay() {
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
	if w.Outcome() != nil { // this goroutine will not park again, so its stack may grow
		return read(w)
	}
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
