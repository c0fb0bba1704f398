package blob

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"strconv"

	json "github.com/goccy/go-json"
	"github.com/google/uuid"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/conn"
)

// ChunkBytes is how much of a blob is in memory while it is written or read.
const ChunkBytes = 256 << 10

// Put streams content into a new blob, and returns its size. It sends each chunk once the one before is stored.
// The object store's own writer sends them all at once, which fills the server's memory in a burst.
func (s *Store) Put(ctx context.Context, name, description string, content io.Reader) (int64, error) {
	info := jetstream.ObjectInfo{
		ObjectMeta: jetstream.ObjectMeta{Name: name, Description: description, Opts: &jetstream.ObjectMetaOptions{ChunkSize: ChunkBytes}},
		Bucket:     s.Bucket, NUID: uuid.NewString(),
	}
	err := s.putChunks(ctx, &info, content)
	if err == nil {
		err = s.putName(ctx, &info)
	}
	if err == nil {
		return int64(info.Size), nil
	}
	if !errors.Is(err, conn.ErrUnavailable) {
		_ = s.Stream.Purge(ctx, s.chunkPrefix()+info.NUID, 0) // otherwise the sweep finds them
	}
	return 0, fmt.Errorf("store blob %s: %w", name, err)
}

func (s *Store) putChunks(ctx context.Context, info *jetstream.ObjectInfo, content io.Reader) error {
	next, digest := chunksOf(content), sha256.New()
	for {
		chunk, err := next()
		if err != nil {
			return err
		}
		if len(chunk) > 0 {
			// With an id, a chunk that is sent again after a lost reply is stored only once.
			header := nats.Header{jetstream.MsgIDHeader: {info.NUID + "." + strconv.Itoa(int(info.Chunks))}}
			if _, err := s.Stream.Publish(ctx, s.chunkPrefix()+info.NUID, chunk, header); err != nil {
				return err
			}
			digest.Write(chunk)
			info.Chunks, info.Size = info.Chunks+1, info.Size+uint64(len(chunk))
		}
		if len(chunk) < ChunkBytes {
			info.Digest = jetstream.GetObjectDigestValue(digest)
			return nil
		}
	}
}

// chunksOf returns a function that gives the next chunk. Content that is in memory is not copied.
func chunksOf(content io.Reader) func() ([]byte, error) {
	if whole, ok := content.(*bytes.Buffer); ok {
		return func() ([]byte, error) { return whole.Next(ChunkBytes), nil }
	}
	buffer := make([]byte, ChunkBytes)
	return func() ([]byte, error) { return fill(buffer, content) }
}

// fill reads until the buffer is full or the content ends. io.ReadFull cannot tell that end from a content that
// fails with io.ErrUnexpectedEOF.
func fill(buffer []byte, content io.Reader) ([]byte, error) {
	filled := 0
	for filled < len(buffer) {
		n, err := content.Read(buffer[filled:])
		filled += n
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return buffer[:filled], nil
}

func (s *Store) putName(ctx context.Context, info *jetstream.ObjectInfo) error {
	data, err := json.Marshal(info)
	if err == nil {
		_, err = s.Stream.Publish(ctx, s.metaSubject(info.Name), data, nats.Header{jetstream.MsgRollup: {jetstream.MsgRollupSubject}})
	}
	return err
}
