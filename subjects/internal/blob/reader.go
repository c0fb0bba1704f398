package blob

import (
	"context"
	"fmt"
	"io"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// reader reads a blob one chunk at a time. The object store's own reader has the server push
// chunks ahead, which fills memory behind a slow download.
type reader struct {
	ctx     context.Context
	blobs   *store.Store
	subject string
	after   uint64
	// left counts the bytes that are still to be fetched.
	left   int64
	unread []byte
}

func (r *reader) Read(p []byte) (int, error) {
	if len(r.unread) == 0 {
		if r.left <= 0 {
			return 0, io.EOF
		}
		var chunk store.Message
		err := r.blobs.Conn.InBulk(r.ctx, func() (err error) {
			chunk, err = r.blobs.Next(r.ctx, r.subject, r.after)
			return err
		})
		if err != nil {
			return 0, fmt.Errorf("read a blob's chunk: %w", err)
		}
		r.unread, r.after, r.left = chunk.Data, chunk.Seq, r.left-int64(len(chunk.Data))
	}
	n := copy(p, r.unread)
	r.unread = r.unread[n:]
	return n, nil
}

// Open returns a blob's content and its size.
func (s *Store) Open(ctx context.Context, name string) (io.Reader, int64, error) {
	info, _, err := s.describe(ctx, name)
	if err != nil {
		return nil, 0, err
	}
	return &reader{ctx: ctx, blobs: s.Stream, subject: s.chunkPrefix() + info.NUID, left: int64(info.Size)}, int64(info.Size), nil
}

func (s *Store) describe(ctx context.Context, name string) (info jetstream.ObjectInfo, seq uint64, err error) {
	msg, err := s.Stream.Last(ctx, s.metaSubject(name))
	if err == nil && (json.Unmarshal(msg.Data, &info) != nil || info.NUID == "") {
		err = format.ErrMalformed
	}
	if err != nil {
		return info, 0, fmt.Errorf("read blob %s: %w", name, err)
	}
	return info, msg.Seq, nil
}
