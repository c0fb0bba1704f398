package subjects

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go/jetstream"
)

const (
	// inlineLimit is the largest body that travels in a message. NATS allows 1 MB by default.
	inlineLimit = 512 << 10
	blobTimeout = 2 * time.Minute

	blobChunkPrefix = "$O." + blobsBucket + ".C."
	blobMetaPrefix  = "$O." + blobsBucket + ".M."
)

// Payload is a body that is either at hand or in the object store.
type Payload struct {
	Blob string `json:"blob,omitempty"`
	Body []byte `json:"-"`
}

// Owner is the job or file that a blob goes with. A held job has no record, so it names its edge.
type Owner struct {
	ID   string
	Edge string
}

// OffloadBody moves a body that is too large for a message to the object store.
func (b *Bus) OffloadBody(ctx context.Context, owner Owner, payload *Payload) error {
	if len(payload.Body) <= inlineLimit {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	name, _, err := b.PutBlob(ctx, owner, bytes.NewReader(payload.Body))
	if err == nil {
		*payload = Payload{Blob: name}
	}
	return err
}

// LoadBody returns a payload's body.
func (b *Bus) LoadBody(ctx context.Context, payload Payload) ([]byte, error) {
	if payload.Blob == "" {
		return payload.Body, nil
	}
	ctx, cancel := context.WithTimeout(ctx, blobTimeout)
	defer cancel()
	content, size, err := b.OpenBlob(ctx, payload.Blob)
	if err != nil {
		return nil, err
	}
	body := make([]byte, size)
	_, err = io.ReadFull(content, body)
	return body, err
}

// readPayload returns the body of a message whose head is a Payload.
func (b *Bus) readPayload(ctx context.Context, from *store, key string) ([]byte, error) {
	msg, err := from.last(ctx, key)
	if err != nil {
		return nil, err
	}
	var payload Payload
	if payload.Body, err = decode(msg.Data, &payload); err != nil {
		return nil, err
	}
	return b.LoadBody(ctx, payload)
}

// PutBlob streams content to the object store under a new name.
func (b *Bus) PutBlob(ctx context.Context, owner Owner, content io.Reader) (name string, size int64, err error) {
	meta := jetstream.ObjectMeta{Name: owner.ID + "/" + NewID("blob"), Description: owner.Edge}
	info, err := b.objects.Put(ctx, meta, content)
	if err != nil {
		return "", 0, blobError("store", meta.Name, err)
	}
	return meta.Name, int64(info.Size), nil
}

func blobError(step, name string, err error) error {
	if refusal, ok := errors.AsType[*jetstream.APIError](err); ok {
		return fmt.Errorf("%s blob %s: %w", step, name, (&apiError{refusal}).err())
	} else if err != nil {
		return fmt.Errorf("%s blob %s: %w: %w", step, name, ErrUnavailable, err)
	}
	return nil
}

func blobMetaSubject(name string) string {
	return blobMetaPrefix + base64.URLEncoding.EncodeToString([]byte(name))
}

// DeleteBlob removes a blob, if the name is not empty. Unlike the object store's own delete,
// it leaves no marker behind.
func (b *Bus) DeleteBlob(ctx context.Context, name string) error {
	if name == "" {
		return nil
	}
	info, seq, err := b.blobInfo(ctx, name)
	if err != nil {
		return unlessMissing(err)
	}
	// The name goes first, so that no reader starts on a blob that has lost its chunks.
	if err := b.blobs.remove(ctx, seq); err != nil {
		return err
	}
	return b.blobs.purge(ctx, blobChunkPrefix+info.NUID, 0)
}

// SweepBlobs removes the blobs stored before a time whose owner is gone, and the chunks that an
// upload left which stopped before then. Whether a job is still held, only its edge can tell.
func (b *Bus) SweepBlobs(ctx context.Context, before time.Time, held func(Owner) bool) error {
	// Chunks are counted before names are read, so an upload that ends in between is seen as whole.
	state, err := b.blobs.info(ctx, blobChunkPrefix+">")
	if err != nil {
		return err
	}
	for after := uint64(0); ; {
		msg, err := b.blobs.next(ctx, blobMetaPrefix+">", after)
		if errors.Is(err, ErrNotFound) {
			return b.sweepChunks(ctx, state.Subjects, before)
		} else if err != nil {
			return err
		}
		after = msg.Seq
		var info jetstream.ObjectInfo
		if json.Unmarshal(msg.Data, &info) != nil {
			continue
		}
		delete(state.Subjects, blobChunkPrefix+info.NUID)
		id, _, _ := strings.Cut(info.Name, "/")
		if !msg.Time.Before(before) {
			continue
		}
		owned, err := b.ownerExists(ctx, Owner{ID: id, Edge: info.Description}, held)
		if err == nil && !owned {
			err = b.DeleteBlob(ctx, info.Name)
		}
		if err != nil {
			return err
		}
	}
}

func (b *Bus) ownerExists(ctx context.Context, owner Owner, held func(Owner) bool) (bool, error) {
	switch {
	case owner.Edge != "":
		return held(owner), nil
	case IsID("file", owner.ID):
		_, err := b.batches.last(ctx, fileKey(owner.ID, ""))
		return err == nil, unlessMissing(err)
	case IsID("batch", owner.ID):
		return b.BatchIsOpen(ctx, owner.ID)
	default:
		return b.jobExists(ctx, owner.ID)
	}
}

func (b *Bus) sweepChunks(ctx context.Context, nameless map[string]uint64, before time.Time) error {
	for subject := range nameless {
		newest, err := b.blobs.last(ctx, subject)
		if err == nil && newest.Time.Before(before) {
			err = b.blobs.purge(ctx, subject, 0)
		}
		if unlessMissing(err) != nil {
			return err
		}
	}
	return nil
}
