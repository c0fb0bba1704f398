package subjects

import (
	"errors"
)

var (
	// ErrNewerFormat means that a later release wrote the data. It must be left alone.
	ErrNewerFormat = errors.New("written in a newer format than this release reads")
	// ErrMalformed means that a message cannot be read by any release.
	ErrMalformed = errors.New("malformed message")
	// ErrNotFound means that the stream's leader has no such message.
	ErrNotFound = errors.New("not found")
	// ErrConflict means that another writer came first.
	ErrConflict = errors.New("another writer came first")
	// ErrFull means that a stream or the server's storage is at its limit.
	ErrFull = errors.New("storage is full")
	// ErrUnavailable means that NATS did not answer in time. A write may still have been stored.
	ErrUnavailable = errors.New("NATS is unavailable")
)
