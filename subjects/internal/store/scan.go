package store

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

const (
	// PageMessages is the most messages that a scan reads at once.
	PageMessages = 256
	pageBytes    = 4 << 20
	// windowMessages is large because the server counts all matching subjects for every page that it
	// returns.
	windowMessages = 1000
	windowBytes    = 4 * pageBytes
	// rareMatches is how few of a range's messages match a filter that counts as rare.
	rareMatches = 8
)

// Page reads the next matching messages after a sequence. Any replica may answer, so the newest may be
// missing. Use it for lists and sweeps, never to learn whether something exists.
func (s *Store) Page(ctx context.Context, filter string, after uint64, limit int) ([]Message, error) {
	ctx, cancel := context.WithTimeout(ctx, conn.ElectionTimeout)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, s.Conn.JSIn, s.Name, limit,
		jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(filter), jetstreamext.GetBatchMaxBytes(pageBytes))
	return s.collect(ctx, batch, err)
}

// CountAfter counts the matching messages after a sequence. Like Page, it may miss the newest.
func (s *Store) CountAfter(ctx context.Context, filter string, after uint64) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, conn.ElectionTimeout)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, s.Conn.JSIn, s.Name, 1, jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(filter))
	if err != nil {
		return 0, err
	}
	for msg, err := range batch {
		if errors.Is(err, jetstreamext.ErrNoMessages) {
			break
		} else if err != nil {
			return 0, err
		}
		further, err := strconv.Atoi(msg.Header.Get("Nats-Num-Pending"))
		return further + 1, err
	}
	return 0, ctx.Err()
}

// LastOfEach reads the newest message of every subject that matches one of the filters, at most 1,024 in
// all. Like Page, it may miss the newest writes.
func (s *Store) LastOfEach(ctx context.Context, filters []string) ([]Message, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, conn.ElectionTimeout)
	defer cancel()
	batch, err := jetstreamext.GetLastMsgsFor(ctx, s.Conn.JSIn, s.Name, filters)
	return s.collect(ctx, batch, err)
}

func (s *Store) collect(ctx context.Context, batch iter.Seq2[*jetstream.RawStreamMsg, error], err error) ([]Message, error) {
	var found []Message
	if err == nil {
		for msg, failure := range batch {
			err = failure
			if err != nil {
				break
			}
			found = append(found, Message{Subject: msg.Subject, Seq: msg.Sequence, Data: msg.Data, Time: msg.Time})
		}
	}
	if err == nil {
		err = ctx.Err() // a batch that times out ends without an error of its own
	}
	if err != nil && !errors.Is(err, jetstreamext.ErrNoMessages) {
		return nil, fmt.Errorf("read %s: %w: %w", s.Name, conn.ErrUnavailable, err)
	}
	return found, nil
}

// Forward yields the matching messages after a sequence, oldest first.
// Pages start small, since many readers stop at the first message.
func (s *Store) Forward(ctx context.Context, filter string, after uint64) iter.Seq2[Message, error] {
	return s.forwardBy(ctx, filter, after, 4)
}

func (s *Store) forwardBy(ctx context.Context, filter string, after uint64, firstPage int) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for limit := firstPage; ; limit = min(4*limit, PageMessages) {
			page, err := s.Page(ctx, filter, after, limit)
			if err != nil {
				yield(Message{}, err)
			}
			if len(page) == 0 {
				return
			}
			for _, msg := range page {
				if !yield(msg, nil) {
					return
				}
				after = msg.Seq
			}
		}
	}
}

// Backward yields pages of the matching messages, newest first, starting before a sequence. Zero starts at
// the newest. A stream can only be read forwards, so it reads ranges of sequences, and widens them while they hold
// few matches.
func (s *Store) Backward(ctx context.Context, filter string, before uint64) iter.Seq2[[]Message, error] {
	return func(yield func([]Message, error) bool) {
		state, err := s.Info(ctx, "")
		if err != nil {
			yield(nil, err)
			return
		}
		if before == 0 || before > state.LastSeq {
			before = state.LastSeq + 1
		}
		first := max(state.FirstSeq, 1)
		for width, triedRest := uint64(PageMessages/2), false; before > first; {
			from := max(before-min(width, before), first)
			window, whole, err := s.window(ctx, filter, from, before)
			// Each range costs the server a walk over all subjects, so a rare filter tries the rest in one.
			if err == nil && whole && len(window) < rareMatches && from > first && !triedRest {
				triedRest = true
				var all []Message
				var fits bool
				all, fits, err = s.window(ctx, filter, first, before)
				if fits {
					window, from = all, first
				}
			}
			if err != nil {
				yield(nil, err)
				return
			}
			if !whole {
				width = max((before-from)/2, 1)
				continue
			}
			slices.Reverse(window)
			if len(window) > 0 && !yield(window, nil) {
				return
			}
			before, width = from, nextWidth(before-from, window)
		}
	}
}

// nextWidth is the width of a range that should fill most of a window, to judge by the range before it.
func nextWidth(width uint64, window []Message) uint64 {
	size := 0
	for _, msg := range window {
		size += len(msg.Data)
	}
	full := max(float64(len(window))/windowMessages, float64(size)/windowBytes)
	return max(uint64(float64(width)*0.8/max(full, 0.1)), 1)
}

// window reads the matching messages in a range, and gives up if they are too many.
func (s *Store) window(ctx context.Context, filter string, from, before uint64) (found []Message, whole bool, err error) {
	size := 0
	for msg, err := range s.forwardBy(ctx, filter, from-1, int(min(before-from, windowMessages))+1) {
		if err != nil || msg.Seq >= before {
			return found, true, err
		}
		if len(found) == windowMessages || size > windowBytes {
			return nil, false, nil
		}
		found, size = append(found, msg), size+len(msg.Data)
	}
	return found, true, nil
}

// Each visits every matching message, and misses none, since it reads from the leader until nothing is
// left. A key that is rewritten meanwhile is visited again.
func (s *Store) Each(ctx context.Context, filter string, visit func(Message) error) error {
	for after := uint64(0); ; {
		msg, err := s.Next(ctx, filter, after)
		if err != nil {
			return IgnoreNotFound(err)
		}
		if err := visit(msg); err != nil {
			return err
		}
		after = msg.Seq
	}
}
