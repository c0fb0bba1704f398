package subjects

import (
	"bytes"
	"context"
	"io"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/sluice-llm/sluice/subjects/internal/blob"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

const (
	// inlineLimit is the largest body that travels in a message. NATS allows 1 MB by default.
	inlineLimit = 512 << 10
	blobTimeout = 2 * time.Minute
)

// Payload is a body that is either in Body or, if large, in the object store under the name Blob.
type Payload struct {
	Blob string `json:"blob,omitempty"`
	// BlobBytes is the blob's size, or zero if an older release stored it.
	BlobBytes int64  `json:"blob_bytes,omitempty"`
	Body      []byte `json:"-"`
}

// StreamingBytes is the memory that it takes to stream a blob in or out.
const StreamingBytes = blob.ChunkBytes + 32<<10

// Content is a stored body that has been found. Unless it is small, none of it is in memory yet.
type Content struct {
	io.Reader
	Size int64
	// whole is set if the body came in one message.
	whole []byte
}

func wholeContent(body []byte) Content {
	return Content{Reader: bytes.NewReader(body), Size: int64(len(body)), whole: body}
}

// Resident is the most of the content that is in memory while it is streamed.
func (c Content) Resident() int64 {
	if c.whole != nil {
		return c.Size
	}
	return min(c.Size, StreamingBytes)
}

// Chunks are fetched a few at a time, so hundreds of loads at once would only hold half-filled buffers. Longer
// blobs need no such bound, since few of them fit in memory.
const shortBlob = 2 << 20

var shortLoads = semaphore.NewWeighted(16)

// Bytes reads all of the content.
func (c Content) Bytes() ([]byte, error) {
	if c.whole != nil {
		return c.whole, nil
	}
	body := make([]byte, c.Size)
	_, err := io.ReadFull(c.Reader, body)
	return body, err
}

// Owner is the job, file or batch that a blob belongs to. A held job has no record, so Edge names the edge
// to ask about it.
type Owner struct {
	ID   string
	Edge string
}

// OffloadBody moves a body that is too large for a message to the object store.
func (b *Bus) OffloadBody(ctx context.Context, owner Owner, payload *Payload) error {
	if len(payload.Body) <= inlineLimit {
		return nil
	}
	return b.StoreBody(ctx, owner, payload)
}

// StoreBody moves a body of any size to the object store.
func (b *Bus) StoreBody(ctx context.Context, owner Owner, payload *Payload) error {
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	name, size, err := b.PutBlob(ctx, owner, bytes.NewBuffer(payload.Body))
	if err == nil {
		*payload = Payload{Blob: name, BlobBytes: size}
	}
	return err
}

// OpenBody finds a payload's body.
func (b *Bus) OpenBody(ctx context.Context, payload Payload) (Content, error) {
	if payload.Blob == "" {
		return wholeContent(payload.Body), nil
	}
	content, size, err := b.OpenBlob(ctx, payload.Blob)
	return Content{Reader: content, Size: size}, err
}

// LoadBody returns a payload's body.
func (b *Bus) LoadBody(ctx context.Context, payload Payload) ([]byte, error) {
	if payload.Blob == "" {
		return payload.Body, nil
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	if payload.BlobBytes <= shortBlob {
		if err := shortLoads.Acquire(ctx, 1); err != nil {
			return nil, err
		}
		defer shortLoads.Release(1)
	}
	return load(b.OpenBody(ctx, payload))
}

func load(content Content, err error) ([]byte, error) {
	if err != nil {
		return nil, err
	}
	return content.Bytes()
}

// openPayload finds the body of a message whose head is a Payload.
func (b *Bus) openPayload(ctx context.Context, from *store.Store, key string) (Content, error) {
	msg, err := from.Last(ctx, key)
	if err != nil {
		return Content{}, err
	}
	var payload Payload
	payload.Body, err = format.Decode(msg.Data, &payload)
	if err != nil {
		return Content{}, err
	}
	return b.OpenBody(ctx, payload)
}

// PutBlob streams content to the object store under a new name.
func (b *Bus) PutBlob(ctx context.Context, owner Owner, content io.Reader) (name string, size int64, err error) {
	name = owner.ID + "/" + NewID("blob")
	size, err = b.blobs.Put(ctx, name, owner.Edge, content)
	if err != nil {
		return "", 0, err
	}
	return name, size, nil
}

// OpenBlob returns a blob's content and its size.
func (b *Bus) OpenBlob(ctx context.Context, name string) (io.Reader, int64, error) {
	return b.blobs.Open(ctx, name)
}

// DeleteBlob removes a blob. An empty name, or a blob that is gone already, is no error.
func (b *Bus) DeleteBlob(ctx context.Context, name string) error { return b.blobs.Delete(ctx, name) }

// SweepBlobs removes the blobs stored before a time whose owner is gone, and the chunks of uploads that
// broke off before then. It calls held to ask whether an edge still holds a job.
func (b *Bus) SweepBlobs(ctx context.Context, before time.Time, held func(Owner) bool) error {
	return b.blobs.Sweep(ctx, before, func(name, edge string) (bool, error) {
		id, _, _ := strings.Cut(name, "/")
		return b.ownerExists(ctx, Owner{ID: id, Edge: edge}, held)
	})
}

func (b *Bus) ownerExists(ctx context.Context, owner Owner, held func(Owner) bool) (bool, error) {
	switch {
	case owner.Edge != "":
		return held(owner), nil
	case IsID("file", owner.ID):
		_, err := b.batches.Last(ctx, fileKey(owner.ID, ""))
		return err == nil, store.IgnoreNotFound(err)
	case IsID("batch", owner.ID):
		return b.BatchIsOpen(ctx, owner.ID)
	default:
		return b.jobExists(ctx, owner.ID)
	}
}
