package memory

import (
	"errors"
	"io"
)

// ErrTooLarge means that a body is longer than its limit.
var ErrTooLarge = errors.New("the body is too large")

const (
	// freeStep is how much of a body of unknown length is read before any room is reserved.
	freeStep = uncounted / 2
	// lastStep is the size up to which the room doubles. A longer body then asks for its limit, since large claims
	// that each waited to grow would run one at a time.
	lastStep = 512 << 10
)

// ReadAll reads a body of at most limit bytes, whose length is negative if it is not known. It calls reserve with
// the most that it will hold, before it reads that much.
func ReadAll(from io.Reader, length, limit int64, reserve func(bytes int64) error) ([]byte, error) {
	if length > limit {
		return nil, ErrTooLarge
	} else if length < 0 {
		return readUnknown(from, limit, reserve)
	}
	if err := reserve(length); err != nil {
		return nil, err
	}
	body := make([]byte, length)
	_, err := io.ReadFull(from, body)
	return body, err
}

func readUnknown(from io.Reader, limit int64, reserve func(bytes int64) error) ([]byte, error) {
	body, reserved := make([]byte, 0, min(1024, limit+1)), int64(freeStep)
	for {
		n, err := from.Read(body[len(body):cap(body)])
		body = body[:len(body)+n]
		size := int64(len(body))
		switch {
		case size > limit:
			return nil, ErrTooLarge
		case errors.Is(err, io.EOF):
			return body, nil
		case err != nil:
			return nil, err
		case len(body) < cap(body):
			continue
		}
		if size == reserved {
			reserved = nextStep(size, limit)
			if err := reserve(reserved); err != nil {
				return nil, err
			}
		}
		grown := 2 * size
		if grown >= limit {
			grown = limit + 1 // the last byte shows that the body is too large
		}
		body = append(make([]byte, 0, grown), body...)
	}
}

func nextStep(size, limit int64) int64 {
	if size < lastStep {
		return min(2*size, limit)
	}
	return limit
}
