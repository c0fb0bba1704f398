package held

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// journalPatience bounds one write. After a write that failed, the answer goes out all the same.
const journalPatience = 2 * time.Second

// journal leaves a trace of the calls that have no queue message, so that a keeper can book them if
// the edge and their worker die together. A note is written while its call is made, and the notes that
// gather meanwhile share the next write.
type journal struct {
	hub  *Hub
	wake chan struct{}
	// dirty is set while the stream may hold notes.
	dirty bool

	mu      sync.Mutex
	notes   []subjects.UsageEvent
	written chan struct{}
}

func (j *journal) note(event subjects.UsageEvent) (written <-chan struct{}) {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.notes = append(j.notes, event); j.written == nil {
		j.written = make(chan struct{})
		async.Notify(j.wake)
	}
	return j.written
}

func (j *journal) run() {
	rewrite := time.NewTicker(j.hub.Settings.Current().Jobs.Lease / 3)
	defer rewrite.Stop()
	for {
		select {
		case <-j.wake:
			j.flush()
		case <-rewrite.C:
			j.rewrite()
		case <-j.hub.ctx.Done():
			j.flush()
			return
		}
	}
}

func (j *journal) flush() {
	j.mu.Lock()
	notes, written := j.notes, j.written
	j.notes, j.written = nil, nil
	j.mu.Unlock()
	if written == nil {
		return
	}
	defer close(written)
	ctx, cancel := context.WithTimeout(j.hub.ctx, journalPatience)
	defer cancel()
	j.dirty = true
	_, _ = j.hub.Bus.WriteJournal(ctx, j.hub.id, notes) // the next rewrite makes up for a failure
}

// rewrite replaces the journal with notes of the calls that are open now. It is also the edge's sign of life.
func (j *journal) rewrite() {
	if !j.dirty {
		return
	}
	var notes []subjects.UsageEvent
	for _, c := range j.hub.all() {
		c.mu.Lock()
		if c.seq == 0 && !c.refused {
			notes = append(notes, c.ifEdgeDies())
		}
		c.mu.Unlock()
	}
	ctx, cancel := context.WithTimeout(j.hub.ctx, journalPatience)
	defer cancel()
	first, err := j.hub.Bus.WriteJournal(ctx, j.hub.id, notes)
	if err == nil {
		err = j.hub.Bus.TrimJournal(ctx, j.hub.id, first)
	}
	j.dirty = err != nil || len(j.hub.all()) > 0
}
