package subjects

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

func chunksSubject(id, call string) string { return chunksPrefix + id + "." + orAny(call) }

// Chunk is a stored frame of a kept job's stream. A retried write can store a frame twice.
type Chunk struct {
	Frame
	Seq uint64
}

// StoreChunk stores a frame of a kept job's stream.
func (b *Bus) StoreChunk(ctx context.Context, frame *Frame) error {
	if _, err := b.chunks.Publish(ctx, chunksSubject(frame.Job, frame.Call), format.Encode(frame, frame.Data), nil); err != nil {
		return fmt.Errorf("store a chunk of %s: %w", frame.Job, err)
	}
	return nil
}

// NextChunk reads a call's first frame after a sequence. An empty call matches any of the job's. Soon
// after the job's end, its frames are only in PackedChunks.
func (b *Bus) NextChunk(ctx context.Context, id, call string, after uint64) (Chunk, error) {
	msg, err := b.chunks.Next(ctx, chunksSubject(id, call), after)
	if err != nil {
		return Chunk{}, err
	}
	return readChunk(msg)
}

func readChunk(msg store.Message) (chunk Chunk, err error) {
	chunk.Seq = msg.Seq
	chunk.Data, err = format.Decode(msg.Data, &chunk.Frame)
	return chunk, err
}

// StreamedEvents returns the events that one of a job's calls has stored so far. It may miss the newest.
func (b *Bus) StreamedEvents(ctx context.Context, id, call string) ([]byte, error) {
	if b.missingChunksPermission != "" { // the read would only time out
		return nil, fmt.Errorf("%w: %s", ErrNotPermitted, b.missingChunksPermission)
	}
	var events []byte
	frames := 0
	for msg, err := range b.chunks.Forward(ctx, chunksSubject(id, call), 0) {
		if err != nil {
			return nil, err
		}
		var frame Frame
		if data, err := format.Decode(msg.Data, &frame); err == nil && frame.N > frames {
			events, frames = append(events, data...), frame.N
		}
	}
	return events, nil
}

// OnChunk calls fn as each of a job's frames is stored, until stop is called. A notification can be lost.
func (b *Bus) OnChunk(id string, fn func()) (stop func(), err error) {
	return b.listen(chunksNotify+id+".*", "", func(*nats.Msg) { fn() })
}
