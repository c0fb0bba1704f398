package subjects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"strconv"

	"github.com/nats-io/nats.go/jetstream"
	"github.com/synadia-io/orbit.go/jetstreamext"
)

const (
	pageMessages = 256
	pageBytes    = 4 << 20
	// windowMessages is large because the server counts all matching subjects for every page it gives.
	windowMessages = 1000
)

// page reads the next matching messages after a sequence. Any replica may answer, so the newest
// may be missing: it suits lists and sweeps, not the question whether something exists.
func (s *store) page(ctx context.Context, filter string, after uint64, limit int) ([]stored, error) {
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, s.bus.jsIn, s.name, limit,
		jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(filter), jetstreamext.GetBatchMaxBytes(pageBytes))
	return s.collect(ctx, batch, err)
}

// countAfter counts the matching messages after a sequence. Like page, it may miss the newest.
func (s *store) countAfter(ctx context.Context, filter string, after uint64) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	batch, err := jetstreamext.GetBatch(ctx, s.bus.jsIn, s.name, 1, jetstreamext.GetBatchSeq(after+1), jetstreamext.GetBatchSubject(filter))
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

// lastOfEach reads the newest message of every subject that matches one of the filters, at most
// 1,024 in all. Like page, it may miss the newest writes.
func (s *store) lastOfEach(ctx context.Context, filters []string) ([]stored, error) {
	if len(filters) == 0 {
		return nil, nil
	}
	ctx, cancel := context.WithTimeout(ctx, electionPatience)
	defer cancel()
	batch, err := jetstreamext.GetLastMsgsFor(ctx, s.bus.jsIn, s.name, filters)
	return s.collect(ctx, batch, err)
}

func (s *store) collect(ctx context.Context, batch iter.Seq2[*jetstream.RawStreamMsg, error], err error) ([]stored, error) {
	var found []stored
	if err == nil {
		for msg, failure := range batch {
			if err = failure; err != nil {
				break
			}
			found = append(found, stored{Subject: msg.Subject, Seq: msg.Sequence, Data: msg.Data, Time: msg.Time})
		}
	}
	if err == nil {
		err = ctx.Err() // a batch that is cut short just ends
	}
	if err != nil && !errors.Is(err, jetstreamext.ErrNoMessages) {
		return nil, fmt.Errorf("read %s: %w: %w", s.name, ErrUnavailable, err)
	}
	return found, nil
}

// forward yields the matching messages after a sequence, oldest first.
// Pages start small, since many readers stop at the first message.
func (s *store) forward(ctx context.Context, filter string, after uint64) iter.Seq2[stored, error] {
	return s.forwardBy(ctx, filter, after, 4)
}

func (s *store) forwardBy(ctx context.Context, filter string, after uint64, firstPage int) iter.Seq2[stored, error] {
	return func(yield func(stored, error) bool) {
		for limit := firstPage; ; limit = min(4*limit, pageMessages) {
			page, err := s.page(ctx, filter, after, limit)
			if err != nil {
				yield(stored{}, err)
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

// backward yields pages of the matching messages before a sequence (zero: all), newest first.
// A stream can only be read forwards, so it reads windows that widen while they come back sparse.
func (s *store) backward(ctx context.Context, filter string, before uint64) iter.Seq2[[]stored, error] {
	return func(yield func([]stored, error) bool) {
		state, err := s.info(ctx, "")
		if err != nil {
			yield(nil, err)
			return
		}
		if before == 0 || before > state.LastSeq {
			before = state.LastSeq + 1
		}
		for width := uint64(pageMessages / 2); before > max(state.FirstSeq, 1); {
			from := max(before-min(width, before), state.FirstSeq, 1)
			window, whole, err := s.window(ctx, filter, from, before)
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
			if before = from; len(window) < windowMessages/2 {
				width *= 2
			}
		}
	}
}

// window reads the matching messages in a range, and gives up if they are too many.
func (s *store) window(ctx context.Context, filter string, from, before uint64) (found []stored, whole bool, err error) {
	size := 0
	for msg, err := range s.forwardBy(ctx, filter, from-1, int(min(before-from, windowMessages))+1) {
		if err != nil || msg.Seq >= before {
			return found, true, err
		}
		if len(found) == windowMessages || size > 4*pageBytes {
			return nil, false, nil
		}
		found, size = append(found, msg), size+len(msg.Data)
	}
	return found, true, nil
}

// decoded turns a scan into one of values. It passes over what it cannot read, which belongs to a
// newer release or to nobody.
func decoded[T any](scan iter.Seq2[stored, error], read func(stored) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for msg, err := range scan {
			var value T
			if err == nil {
				if value, err = read(msg); err != nil {
					continue
				}
			}
			if !yield(value, err) {
				return
			}
		}
	}
}

func decodeAll[T any](messages []stored, read func(stored) (T, error)) []T {
	values := make([]T, 0, len(messages))
	for _, msg := range messages {
		if value, err := read(msg); err == nil {
			values = append(values, value)
		}
	}
	return values
}

func decodedPages[T any](scan iter.Seq2[[]stored, error], read func(stored) (T, error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for page, err := range scan {
			if !yield(decodeAll(page, read), err) {
				return
			}
		}
	}
}

func flattened(pages iter.Seq2[[]stored, error]) iter.Seq2[stored, error] {
	return func(yield func(stored, error) bool) {
		for page, err := range pages {
			if err != nil {
				yield(stored{}, err)
				return
			}
			for _, msg := range page {
				if !yield(msg, nil) {
					return
				}
			}
		}
	}
}
