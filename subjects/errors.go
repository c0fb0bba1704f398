package subjects

import (
	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

var (
	// ErrNewerFormat means that a later release wrote the data. It must be left alone.
	ErrNewerFormat = format.ErrNewerFormat
	// ErrMalformed means that a message cannot be read by any release.
	ErrMalformed = format.ErrMalformed
	// ErrNotFound means that the stream's leader has no such message.
	ErrNotFound = conn.ErrNotFound
	// ErrConflict means that another writer came first.
	ErrConflict = conn.ErrConflict
	// ErrFull means that a stream or the server's storage is at its limit.
	ErrFull = conn.ErrFull
	// ErrNoRoom comes with ErrFull or ErrUnavailable if the cause is all of storage, and not one stream's limit.
	ErrNoRoom = conn.ErrNoRoom
	// ErrUnavailable means that NATS did not answer in time. A write may still have been stored.
	ErrUnavailable = conn.ErrUnavailable
)
