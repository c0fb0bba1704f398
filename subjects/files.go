package subjects

import (
	"context"
	"iter"
	"time"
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

	// Order is the file's place in lists.
	Order uint64 `json:"-"`
}

func readFile(msg stored) (*File, error) {
	file := &File{Order: msg.Seq}
	_, err := decode(msg.Data, file)
	return file, err
}

// CreateFile stores a file whose blob is stored. If the file exists, that one stays and this blob goes.
func (b *Bus) CreateFile(ctx context.Context, file *File) error {
	holds, _, err := b.batches.createKey(ctx, fileKey(file.ID, file.Tenant), encode(file, nil))
	if err != nil {
		return err
	}
	first, err := readFile(holds)
	if err != nil || first.Blob == file.Blob {
		return err
	}
	return b.DeleteBlob(ctx, file.Blob)
}

// File reads a file. An empty tenant matches any.
func (b *Bus) File(ctx context.Context, id, tenant string) (*File, error) {
	msg, err := b.batches.last(ctx, fileKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readFile(msg)
}

// NewestFiles yields a tenant's files (empty: everyone's) that come before an Order (zero: all).
func (b *Bus) NewestFiles(ctx context.Context, tenant string, before uint64) iter.Seq2[*File, error] {
	return decoded(flattened(b.batches.backward(ctx, fileKey("*", tenant), before)), readFile)
}

// OldestFiles yields a tenant's files (empty: everyone's) that come after an Order.
func (b *Bus) OldestFiles(ctx context.Context, tenant string, after uint64) iter.Seq2[*File, error] {
	return decoded(b.batches.forward(ctx, fileKey("*", tenant), after), readFile)
}

// DeleteFile removes a file and its content.
func (b *Bus) DeleteFile(ctx context.Context, file *File) error {
	if err := b.batches.remove(ctx, file.Order); err != nil {
		return err
	}
	return b.DeleteBlob(ctx, file.Blob)
}
