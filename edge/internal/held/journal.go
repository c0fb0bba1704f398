package held

import (
	"context"
	"runtime"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

const (
	// journalTimeout bounds one write. After a write that failed, the answer goes out all the same.
	journalTimeout = 2 * time.Second
	// updateLinger lets a call's changes share one entry. A declined offer is often queued and started within it.
	updateLinger = 20 * time.Millisecond
	// busyPause follows a write that calls had to share, so that more share the next. An answer that waits cuts it short.
	busyPause = 4 * time.Millisecond
)

// journal records each call's debt, so that a keeper can book it if the edge and its worker die together.
// A call's last entry counts. The first is written while the offered call runs, and those added meanwhile
// share the next write.
type journal struct {
	hub       *Hub
	wake      chan struct{}
	hurry     chan struct{}
	linger    *time.Timer
	busyPause time.Duration
	dirty     bool // the stream may hold entries
	// spare is the list that was last written, to be used again.
	spare []subjects.UsageEvent

	mu      sync.Mutex
	entries []subjects.UsageEvent
	written chan struct{}
	changed map[*Call]struct{}
}

func newJournal(h *Hub) *journal {
	return &journal{
		hub: h, wake: make(chan struct{}, 1), hurry: make(chan struct{}, 1), linger: time.NewTimer(updateLinger),
		busyPause: busyPause, changed: map[*Call]struct{}{},
	}
}

func (j *journal) add(event subjects.UsageEvent) (written <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	j.entries = append(j.entries, event)
	if j.written == nil {
		j.written = make(chan struct{})
		async.Notify(j.wake)
	}
	return j.written
}

// await returns once the entries that were added with that channel are written.
func (j *journal) await(written <-chan struct{}) {
	j.mu.Lock()
	unsent := written == j.written
	j.mu.Unlock()
	if unsent {
		async.Notify(j.hurry)
	}
	<-written
}

// update has a new entry written for the call soon. Nothing waits for that write.
func (j *journal) update(c *Call) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if len(j.changed) == 0 {
		j.linger.Reset(updateLinger)
	}
	j.changed[c] = struct{}{}
}

func (j *journal) addChanged() {
	j.mu.Lock()
	changed := j.changed
	j.changed = map[*Call]struct{}{}
	j.mu.Unlock()
	for c := range changed {
		c.mu.Lock() // or this entry could come after a newer one
		j.add(c.state.journalEntry(time.Now()))
		c.mu.Unlock()
	}
}

func (j *journal) run() {
	rewrite := time.NewTicker(j.hub.Settings.Current().Jobs.Lease / 3)
	defer rewrite.Stop()
	for {
		select {
		case <-j.wake:
			runtime.Gosched() // calls that are about to start can then share the write
			entries := j.flush()
			if entries > 1 {
				j.pause()
			}
		case <-j.linger.C:
			j.addChanged()
		case <-rewrite.C:
			j.flush() // an entry from before the rewrite must not come after it
			j.rewrite()
		case <-j.hub.ctx.Done():
			j.addChanged()
			j.flush()
			return
		}
	}
}

func (j *journal) pause() {
	select {
	case <-time.After(j.busyPause):
	case <-j.hurry:
	case <-j.hub.ctx.Done():
	}
}

// flush writes the entries that wait, and returns their number.
func (j *journal) flush() int {
	j.mu.Lock()
	entries, written := j.entries, j.written
	j.entries, j.spare, j.written = j.spare, nil, nil
	j.mu.Unlock()
	if written == nil {
		return 0
	}
	defer close(written)
	ctx, cancel := context.WithTimeout(j.hub.ctx, journalTimeout)
	defer cancel()
	j.dirty = true
	_, _ = j.hub.Bus.WriteJournal(ctx, j.hub.id, entries) // the next rewrite makes up for a failure
	if len(entries) <= subjects.EventsPerMessage {
		j.spare = entries[:0]
	}
	return len(entries)
}

// rewrite replaces the journal with entries of the calls that are open now. It is also the edge's sign of life.
func (j *journal) rewrite() {
	if !j.dirty {
		return
	}
	var entries []subjects.UsageEvent
	for _, c := range j.hub.all() {
		if s := c.snapshot(); s.debt() != nothing {
			entries = append(entries, s.journalEntry(time.Now()))
		}
	}
	ctx, cancel := context.WithTimeout(j.hub.ctx, journalTimeout)
	defer cancel()
	first, err := j.hub.Bus.WriteJournal(ctx, j.hub.id, entries)
	if err == nil {
		err = j.hub.Bus.TrimJournal(ctx, j.hub.id, first)
	}
	j.dirty = err != nil || len(j.hub.all()) > 0
}
