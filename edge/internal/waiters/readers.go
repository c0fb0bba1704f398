package waiters

import "time"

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
