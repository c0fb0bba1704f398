package subjects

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
)

// watchCheck is how often a watch compares notes with the bucket's leader.
const watchCheck = time.Second

// watch passes a bucket's entries to apply, each key's in order: first all that exist, before it
// returns, then each change until ctx ends. Changes come from the bucket's bell, which is quick but
// can be lost, and from a look at its leader every second, which cannot.
func (b *Bus) watch(ctx context.Context, s *store, apply func(key string, msg stored)) (*watcher, error) {
	bucket := strings.TrimPrefix(s.name, "KV_")
	w := &watcher{store: s, prefix: bucketPrefix(bucket), apply: apply}
	stop, err := b.listen(bucketBell(bucket)+">", "", func(msg *nats.Msg) {
		seq, _ := strconv.ParseUint(msg.Header.Get(jetstream.SequenceHeader), 10, 64)
		w.heard(ctx, stored{Subject: msg.Header.Get(jetstream.SubjectHeader), Seq: seq, Data: msg.Data})
	})
	if err != nil {
		return nil, err
	}
	if err := w.catchUp(ctx); err != nil {
		stop()
		return nil, fmt.Errorf("read %s: %w", bucket, err)
	}
	go func() {
		defer stop()
		for async.Tick(ctx, watchCheck) {
			_ = w.catchUp(ctx) // the next one tries again
		}
	}()
	return w, nil
}

type watcher struct {
	store  *store
	prefix string
	apply  func(key string, msg stored)

	// looks counts the looks at the leader that have begun.
	looks atomic.Uint64

	mu sync.Mutex
	// lastLook is the number of the last look that got to the end.
	lastLook uint64
	// seen is the sequence up to which nothing was missed.
	seen uint64
}

func (w *watcher) heard(ctx context.Context, msg stored) {
	w.mu.Lock()
	missed := msg.Seq > w.seen+1
	if msg.Seq == w.seen+1 {
		w.take(msg)
	}
	w.mu.Unlock()
	if missed {
		_ = w.catchUp(ctx)
	}
}

// catchUp takes in all that was stored before the call. Those who wait their turn share one look.
func (w *watcher) catchUp(ctx context.Context) error {
	begun := w.looks.Load()
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.lastLook > begun {
		return nil
	}
	look := w.looks.Add(1)
	// A key that comes twice was written after the look began. Going on could chase it for ever.
	for taken, twice := map[string]bool{}, false; !twice; {
		msg, err := w.store.next(ctx, w.prefix+">", w.seen)
		if errors.Is(err, ErrNotFound) {
			break
		} else if err != nil {
			return err
		}
		w.take(msg)
		twice, taken[msg.Subject] = taken[msg.Subject], true
	}
	w.lastLook = look
	return nil
}

func (w *watcher) take(msg stored) {
	w.seen = msg.Seq
	w.apply(strings.TrimPrefix(msg.Subject, w.prefix), msg)
}

// applyAs decodes an entry for fn, if its key is of that kind. The name is what follows the kind.
func applyAs[T any](key, kind string, msg stored, fn func(name string, value T)) {
	name, ok := strings.CutPrefix(key, kind)
	if !ok || fn == nil {
		return
	}
	var value T
	if _, err := decode(msg.Data, &value); err == nil {
		fn(unescape(name), value)
	}
}
