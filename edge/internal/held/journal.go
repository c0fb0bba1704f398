package held

import (
	"context"
	"sync"
	"time"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects"
)

// journalTimeout bounds one write. After a write that failed, the answer goes out all the same.
const journalTimeout = 2 * time.Second

// journal records the calls that have no queue message, so that a keeper can book them if the edge and
// their worker die together. An entry is written while its call runs. Those added meanwhile share the next write.
type journal struct {
	hub   *Hub
	wake  chan struct{}
	dirty bool // the stream may hold entries

	mu      sync.Mutex
	entries []subjects.UsageEvent
	written chan struct{}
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
	entries, written := j.entries, j.written
	j.entries, j.written = nil, nil
	j.mu.Unlock()
	if written == nil {
		return
	}
	defer close(written)
	ctx, cancel := context.WithTimeout(j.hub.ctx, journalTimeout)
	defer cancel()
	j.dirty = true
	_, _ = j.hub.Bus.WriteJournal(ctx, j.hub.id, entries) // the next rewrite makes up for a failure
}

// rewrite replaces the journal with entries of the calls that are open now. It is also the edge's sign of life.
func (j *journal) rewrite() {
	if !j.dirty {
		return
	}
	var entries []subjects.UsageEvent
	for _, c := range j.hub.all() {
		if s := c.snapshot(); s.seq == 0 && !s.refused {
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
