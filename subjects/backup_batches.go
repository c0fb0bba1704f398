package subjects

import (
	"context"
	"errors"
	"io"

	json "github.com/goccy/go-json"
)

// saveBatches allows for a batch that ends during the backup, and so loses its parts and its results.
// Each batch is saved either as ended, or with all that it needs to go on.
func (b *Bus) saveBatches(ctx context.Context, out *json.Encoder) error {
	bucket := &store{bus: b, name: "KV_" + batchesBucket}
	b.blobs = &store{bus: b, name: "OBJ_" + blobsBucket}
	err := bucket.each(ctx, batchKey("*", ""), func(msg stored) error {
		batch, err := readBatch(msg)
		for i := 0; err == nil && i < len(batch.Parts); i++ {
			err = b.saveBlob(ctx, out, batch.Parts[i].Blob)
		}
		return errors.Join(unlessMissing(err), out.Encode(entry{Subject: msg.Subject, Data: msg.Data}))
	})
	if err == nil { // a state comes before the results, so that it counts none that are not saved
		err = bucket.saveEntries(ctx, out, openBatchKey("*"), batchStateKey("*"), resultKeys("*"))
	}
	if err != nil {
		return err
	}
	return bucket.each(ctx, batchStateKey("*"), func(msg stored) error {
		var state BatchState
		if _, err := decode(msg.Data, &state); err != nil || state.EndedAt.IsZero() {
			return err
		}
		return out.Encode(entry{Subject: msg.Subject, Data: msg.Data})
	})
}

func (b *Bus) saveBlob(ctx context.Context, out *json.Encoder, name string) error {
	content, _, err := b.OpenBlob(ctx, name)
	if err != nil {
		return err
	}
	data, err := io.ReadAll(content)
	if err != nil {
		return err
	}
	return out.Encode(entry{Blob: name, Data: data})
}

func (b *Bus) restoreBlob(ctx context.Context, blob entry) error {
	_, err := b.objects.PutBytes(ctx, blob.Blob, blob.Data)
	return blobError("store", blob.Blob, err)
}
