package store

import (
	"context"
	"errors"
	"iter"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

// IgnoreNotFound returns err, or nil if that is ErrNotFound.
func IgnoreNotFound(err error) error {
	if errors.Is(err, conn.ErrNotFound) {
		return nil
	}
	return err
}

// Load reads the newest message that matches the filter into a T, and returns its revision.
func Load[T any](ctx context.Context, s *Store, filter string) (T, uint64, error) {
	var value T
	msg, err := s.Last(ctx, filter)
	if err == nil {
		_, err = format.Decode(msg.Data, &value)
	}
	return value, msg.Seq, err
}

// Update changes a key by compare-and-set. A missing key is passed to change as the zero T.
// Nothing is written if change returns false.
func Update[T any](ctx context.Context, s *Store, subject string, change func(*T) bool) (T, error) {
	for {
		value, revision, err := Load[T](ctx, s, subject)
		if IgnoreNotFound(err) != nil || !change(&value) {
			return value, IgnoreNotFound(err)
		}
		_, err = s.Swap(ctx, subject, format.Encode(&value, nil), revision)
		if !errors.Is(err, conn.ErrConflict) {
			return value, err
		}
	}
}

// Decoded turns a scan of messages into a scan of values. It skips messages that are malformed or of a
// newer format.
func Decoded[T any](scan iter.Seq2[Message, error], read func(Message) (T, error)) iter.Seq2[T, error] {
	return func(yield func(T, error) bool) {
		for msg, err := range scan {
			var value T
			if err == nil {
				value, err = read(msg)
				if err != nil {
					continue
				}
			}
			if !yield(value, err) {
				return
			}
		}
	}
}

// DecodeAll decodes messages, and skips the same ones as Decoded.
func DecodeAll[T any](messages []Message, read func(Message) (T, error)) []T {
	values := make([]T, 0, len(messages))
	for _, msg := range messages {
		if value, err := read(msg); err == nil {
			values = append(values, value)
		}
	}
	return values
}

// DecodedPages is Decoded for a scan of pages.
func DecodedPages[T any](scan iter.Seq2[[]Message, error], read func(Message) (T, error)) iter.Seq2[[]T, error] {
	return func(yield func([]T, error) bool) {
		for page, err := range scan {
			if !yield(DecodeAll(page, read), err) {
				return
			}
		}
	}
}

// Flattened turns a scan of pages into a scan of messages.
func Flattened(pages iter.Seq2[[]Message, error]) iter.Seq2[Message, error] {
	return func(yield func(Message, error) bool) {
		for page, err := range pages {
			if err != nil {
				yield(Message{}, err)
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
