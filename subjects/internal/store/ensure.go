package store

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
	"github.com/sluice-llm/sluice/subjects/internal/format"
)

const (
	formatMetadata = "sluice.format"
	// duplicateWindow covers the retries of one write. Later repeats are caught by the job's state.
	duplicateWindow = 30 * time.Second
)

// FormatOf returns the format version of the release that made a stream.
func FormatOf(stream jetstream.Stream) int {
	version, _ := strconv.Atoi(stream.CachedInfo().Config.Metadata[formatMetadata])
	return version
}

// Find returns a stream's description, or nil if it does not exist. It refuses a stream of a newer format.
func Find(ctx context.Context, c *conn.Conn, name string) (*jetstream.StreamInfo, error) {
	ctx, cancel := context.WithTimeout(ctx, conn.TryTimeout)
	defer cancel()
	stream, err := c.JSOut.Stream(ctx, name)
	if errors.Is(err, jetstream.ErrStreamNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if version := FormatOf(stream); version > format.Version {
		return nil, fmt.Errorf("%w: version %d; run a newer Sluice", format.ErrNewerFormat, version)
	}
	return stream.CachedInfo(), nil
}

// Ensure makes the stream if found is nil, or else updates its limits. It never lowers the replicas, and
// keeps whatever else an operator has changed.
func Ensure(ctx context.Context, c *conn.Conn, found *jetstream.StreamInfo, want jetstream.StreamConfig) (jetstream.StreamConfig, error) {
	ctx, cancel := context.WithTimeout(ctx, 2*conn.TryTimeout)
	defer cancel()
	want.Duplicates = duplicateWindow
	want.Metadata = map[string]string{formatMetadata: strconv.Itoa(format.Version)}

	if found == nil {
		_, err := c.JSOut.CreateStream(ctx, want)
		return want, err
	}
	if have, changed := upToDate(found, want); !changed {
		return have, nil
	}
	// An update writes the whole configuration, so read it again first: another process may be starting
	// too.
	stream, err := c.JSOut.Stream(ctx, want.Name)
	if err != nil {
		return want, err
	}
	have, _ := upToDate(stream.CachedInfo(), want)
	_, err = c.JSOut.UpdateStream(ctx, have)
	return have, err
}

func upToDate(stream *jetstream.StreamInfo, want jetstream.StreamConfig) (have jetstream.StreamConfig, changed bool) {
	have = stream.Config
	changed = have.Replicas < want.Replicas
	have.Replicas = max(have.Replicas, want.Replicas)
	changed = adopt(&have.MaxMsgs, want.MaxMsgs) || changed
	changed = adopt(&have.MaxConsumers, want.MaxConsumers) || changed
	// A limit below the stream's size would delete messages, so it is left for a later start.
	if want.MaxBytes > int64(stream.State.Bytes) {
		changed = adopt(&have.MaxBytes, want.MaxBytes) || changed
	}
	if have.MaxMsgs > 0 {
		have.MaxMsgs = max(have.MaxMsgs, 2*int64(stream.State.Msgs))
	}
	return have, changed
}

// adopt takes over a limit that is set, and reports whether that changed it.
func adopt[T int | int64](have *T, want T) bool {
	if want == 0 || *have == want {
		return false
	}
	*have = want
	return true
}
