package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

// watchCheck is how often a watch asks the bucket's leader for changes that it missed.
const watchCheck = time.Second

// Watch passes a bucket's entries to apply, each key's in order: first all that exist, before it returns,
// then each change until ctx ends. Changes arrive as notifications, which are quick but can be lost, and
// by a poll of the leader every second, which misses none.
func (s *Store) Watch(ctx context.Context, prefix, notifications string, apply func(key string, msg Message)) (*Watcher, error) {
	w := &Watcher{source: s, prefix: prefix, apply: apply}
	stop, err := s.Conn.Listen(notifications+">", "", func(msg *nats.Msg) {
		seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
		w.notified(ctx, Message{Subject: msg.Header.Get(jetstream.SubjectHeader), Seq: seq, Data: msg.Data})
	})
	if err != nil {
		return nil, err
	}
	if err := w.CatchUp(ctx); err != nil {
		stop()
		return nil, fmt.Errorf("read %s: %w", strings.TrimPrefix(s.Name, "KV_"), err)
	}
	s.Conn.OnReconnect(func() { w.startOver(ctx) })
	go func() {
		defer stop()
		for async.Tick(ctx, watchCheck) {
			_ = w.CatchUp(ctx) // the next one tries again
		}
	}()
	return w, nil
}

// Watcher follows one bucket.
type Watcher struct {
	source *Store
	prefix string
	apply  func(key string, msg Message)

	// polls counts the polls of the leader that have begun.
	polls atomic.Uint64

	mu sync.Mutex
	// lastPoll is the number of the last poll that completed.
	lastPoll uint64
	// seen is the sequence up to which nothing was missed.
	seen uint64
}

func (w *Watcher) notified(ctx context.Context, msg Message) {
	w.mu.Lock()
	missed := msg.Seq > w.seen+1
	if msg.Seq == w.seen+1 {
		w.take(msg)
	}
	w.mu.Unlock()
	if missed {
		_ = w.CatchUp(ctx)
	}
}

// startOver reads every entry again. NATS may have lost power, and then uses sequences again that the watch has passed.
func (w *Watcher) startOver(ctx context.Context) {
	w.mu.Lock()
	w.seen = 0
	w.mu.Unlock()
	_ = w.CatchUp(ctx) // the next poll tries again
}

// CatchUp applies all that was stored before the call. Callers that wait for the lock share one poll.
func (w *Watcher) CatchUp(ctx context.Context) error {
	begun := w.polls.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lastPoll > begun {
		return nil
	}
	poll := w.polls.Add(1)
	// A key that comes twice was written after the poll began. Stop there, or a busy key would keep the
	// poll going for ever.
	for taken, twice := map[string]bool{}, false; !twice; {
		msg, err := w.source.Next(ctx, w.prefix+">", w.seen)
		if errors.Is(err, conn.ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		w.take(msg)
		twice, taken[msg.Subject] = taken[msg.Subject], true
	}
	w.lastPoll = poll
	return nil
}

func (w *Watcher) take(msg Message) {
	w.seen = msg.Seq
	w.apply(strings.TrimPrefix(msg.Subject, w.prefix), msg)
}
