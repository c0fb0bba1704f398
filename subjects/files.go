package subjects

import (
	"context"
	"iter"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var batchesPrefix = bucketPrefix(batchesBucket)

func fileKey(id, tenant string) string { return batchesPrefix + "file." + id + "." + orAny(tenant) }

// File is a batch's input or output. Its content is in the object Blob.
type File struct {
	ID        string    `json:"id"`
	Tenant    string    `json:"tenant"`
	Name      string    `json:"name"`
	Purpose   string    `json:"purpose"`
	Blob      string    `json:"blob"`
	Bytes     int64     `json:"bytes"`
	CreatedAt time.Time `json:"created_at"`
	ExpiresAt time.Time `json:"expires_at"`

	// Order is the file's position in lists.
	Order uint64 `json:"-"`
}

func readFile(msg store.Message) (*File, error) {
	file := &File{Order: msg.Seq}
	_, err := format.Decode(msg.Data, file)
	return file, err
}

// CreateFile stores a file whose blob is already stored. If the file exists with another blob, that file
// stays and this blob is deleted.
func (b *Bus) CreateFile(ctx context.Context, file *File) error {
	winner, _, err := b.batches.CreateKey(ctx, fileKey(file.ID, file.Tenant), format.Encode(file, nil))
	if err != nil {
		return err
	}
	first, err := readFile(winner)
	if err != nil || first.Blob == file.Blob {
		return err
	}
	return b.DeleteBlob(ctx, file.Blob)
}

// File reads a file. An empty tenant matches any.
func (b *Bus) File(ctx context.Context, id, tenant string) (*File, error) {
	msg, err := b.batches.Last(ctx, fileKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readFile(msg)
}

// NewestFiles yields a tenant's files, newest first, starting before an Order. An empty tenant means all
// tenants, and a zero Order starts at the newest.
func (b *Bus) NewestFiles(ctx context.Context, tenant string, before uint64) iter.Seq2[*File, error] {
	return store.Decoded(store.Flattened(b.batches.Backward(ctx, fileKey("*", tenant), before)), readFile)
}

// OldestFiles yields a tenant's files after an Order, oldest first. An empty tenant means all tenants.
func (b *Bus) OldestFiles(ctx context.Context, tenant string, after uint64) iter.Seq2[*File, error] {
	return store.Decoded(b.batches.Forward(ctx, fileKey("*", tenant), after), readFile)
}

// DeleteFile removes a file and its content.
func (b *Bus) DeleteFile(ctx context.Context, file *File) error {
	if err := b.batches.Remove(ctx, file.Order); err != nil {
		return err
	}
	return b.DeleteBlob(ctx, file.Blob)
}
