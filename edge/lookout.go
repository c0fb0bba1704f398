package edge

import (
	"time"
)

const (
	// maxLooks keeps a burst of long-polls from taking a deep stack each.
	maxLooks = 128
	// lookPatience ends the wait for a turn. While NATS stalls, the time-outs of a line would add up.
	lookPatience = time.Second
)

// lookout reads from NATS for long-polls, on other goroutines. A request would double the stack of
// their own, which is much of what a parked one holds.
type lookout struct{ turns chan struct{} }

func newLookout() lookout { return lookout{turns: make(chan struct{}, maxLooks)} }

func (l lookout) awaitTurn() (end func()) {
	select {
	case l.turns <- struct{}{}:
		return func() { <-l.turns }
	case <-time.After(lookPatience):
		return func() {}
	}
}

func (l lookout) run(look func(*waiter) (bool, error), w *waiter) (found bool, err error) {
	defer l.awaitTurn()()
	done := make(chan any, 1)
	go func() {
		defer func() { done <- recover() }()
		found, err = look(w)
	}()
	if fault := <-done; fault != nil {
		panic(fault) // here it costs one request, and not the process
	}
	return found, err
}
