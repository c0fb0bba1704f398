package waiters

import (
	"hash/maphash"
	"sync/atomic"
	"time"
)

var endsSeed = maphash.MakeSeed()

// ends has, by a hash of the id, when a job's end was last signalled.
type ends [1024]atomic.Int64

func (e *ends) of(id string) *atomic.Int64 { return &e[maphash.String(endsSeed, id)%uint64(len(e))] }

func (e *ends) note(id string) { e.of(id).Store(time.Now().UnixNano()) }

// noteAll is for when signals may have been lost.
func (e *ends) noteAll() {
	for i := range e {
		e[i].Store(time.Now().UnixNano())
	}
}

// MayHaveEnded is false if no end of the job has been signalled since this process made it. A waiter that listens
// by now then knows as much as one that has listened from the start, and need not read.
func (ws *Set) MayHaveEnded(id string, made time.Time) bool {
	return ws.ends.of(id).Load() >= made.UnixNano()
}
