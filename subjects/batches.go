package subjects

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

func batchKey(id, tenant string) string { return batchesPrefix + "batch." + id + "." + orAny(tenant) }
func batchStateKey(id string) string    { return batchesPrefix + "state." + id }
func openBatchKey(id string) string     { return batchesPrefix + "open." + id }

// Batch is a batch as it was made. It is never rewritten.
type Batch struct {
	ID       string `json:"id"`
	Tenant   string `json:"tenant"`
	Feature  string `json:"feature,omitempty"`
	Priority string `json:"priority"`
	api.BatchRequest
	Header     map[string]string `json:"header,omitempty"`
	NoFallback bool              `json:"no_fallback,omitempty"`
	CreatedAt  time.Time         `json:"created_at"`
	ExpiresAt  time.Time         `json:"expires_at"`

	// Model is the one that all its lines name, if they agree.
	Model string `json:"model,omitempty"`

	// Parts hold a copy of its lines, so its input file can be deleted. A batch with Mistakes has none.
	Parts    []BatchPart      `json:"parts,omitempty"`
	Mistakes []api.BatchError `json:"mistakes,omitempty"`

	// Order is the batch's position in lists.
	Order uint64 `json:"-"`
}

// Lines counts the batch's lines.
func (b *Batch) Lines() (lines int) {
	for _, part := range b.Parts {
		lines += part.Lines
	}
	return lines
}

// JobID returns the id of the job that runs a line.
func (b *Batch) JobID(index int) string {
	return DerivedID("job", b.ID, strconv.FormatInt(b.CreatedAt.UnixNano(), 10), strconv.Itoa(index))
}

// BatchState is how far a batch has come.
type BatchState struct {
	// Started counts the lines, from the first on, that have been admitted as jobs.
	Started   int `json:"started,omitempty"`
	Completed int `json:"completed,omitempty"`
	Failed    int `json:"failed,omitempty"`

	CancellingAt time.Time `json:"cancelling_at,omitzero"`
	FinalizingAt time.Time `json:"finalizing_at,omitzero"`
	EndedAt      time.Time `json:"ended_at,omitzero"`
	// Ending is the status that it ends with, and is decided before its files are written.
	Ending     api.BatchStatus `json:"ending,omitempty"`
	OutputFile string          `json:"output_file,omitempty"`
	ErrorFile  string          `json:"error_file,omitempty"`
	Usage      *api.BatchUsage `json:"usage,omitempty"`
}

func readBatch(msg store.Message) (*Batch, error) {
	batch := &Batch{Order: msg.Seq}
	_, err := format.Decode(msg.Data, batch)
	return batch, err
}

// CreateBatch stores a batch unless its id is taken, and returns the batch that is stored. It writes the
// open marker first, so a crash cannot leave a batch that the keeper never sees.
func (b *Bus) CreateBatch(ctx context.Context, batch *Batch) (*Batch, error) {
	if _, err := b.batches.Publish(ctx, openBatchKey(batch.ID), format.Encode(&struct{}{}, nil), nil); err != nil {
		return nil, err
	}
	winner, earlier, err := b.batches.CreateKey(ctx, batchKey(batch.ID, batch.Tenant), format.Encode(batch, nil))
	if err == nil && earlier {
		return readBatch(winner)
	}
	return batch, err
}

// Batch reads a batch. An empty tenant matches any.
func (b *Bus) Batch(ctx context.Context, id, tenant string) (*Batch, error) {
	msg, err := b.batches.Last(ctx, batchKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readBatch(msg)
}

// NewestBatches yields a tenant's batches, newest first, starting before an Order. An empty tenant means
// all tenants, and a zero Order starts at the newest.
func (b *Bus) NewestBatches(ctx context.Context, tenant string, before uint64) iter.Seq2[*Batch, error] {
	return store.Decoded(store.Flattened(b.batches.Backward(ctx, batchKey("*", tenant), before)), readBatch)
}

// BatchState reads a batch's state, which is the zero one before its first step.
func (b *Bus) BatchState(ctx context.Context, id string) (BatchState, error) {
	state, _, err := store.Load[BatchState](ctx, b.batches, batchStateKey(id))
	return state, store.IgnoreNotFound(err)
}

// UpdateBatchState changes a batch's state by compare-and-set, unless change returns false. After a
// conflict, change is called again.
func (b *Bus) UpdateBatchState(ctx context.Context, id string, change func(*BatchState) bool) (BatchState, error) {
	return store.Update(ctx, b.batches, batchStateKey(id), change)
}

// OpenBatch is the marker of a batch that the keeper has not finished with.
type OpenBatch struct {
	ID    string
	Since time.Time
}

// OpenBatches yields the markers, oldest first.
func (b *Bus) OpenBatches(ctx context.Context) iter.Seq2[OpenBatch, error] {
	return store.Decoded(b.batches.Forward(ctx, openBatchKey("*"), 0), func(msg store.Message) (OpenBatch, error) {
		return OpenBatch{ID: strings.TrimPrefix(msg.Subject, openBatchKey("")), Since: msg.Time}, nil
	})
}

// BatchIsOpen reports whether a batch still has its open marker.
func (b *Bus) BatchIsOpen(ctx context.Context, id string) (bool, error) {
	_, err := b.batches.Last(ctx, openBatchKey(id))
	return err == nil, store.IgnoreNotFound(err)
}

// CloseBatch removes an ended batch's parts, results and open marker.
func (b *Bus) CloseBatch(ctx context.Context, batch *Batch) error {
	if err := errors.Join(b.DeleteParts(ctx, batch.Parts), b.batches.Purge(ctx, resultKeys(batch.ID), 0)); err != nil {
		return err
	}
	return b.batches.Purge(ctx, openBatchKey(batch.ID), 0)
}

// ForgetBatches removes the batches that ended before a time.
func (b *Bus) ForgetBatches(ctx context.Context, before time.Time) error {
	for msg, err := range b.batches.Forward(ctx, batchStateKey("*"), 0) {
		if err != nil || !msg.Time.Before(before) {
			return err
		}
		var state BatchState
		if _, err := format.Decode(msg.Data, &state); err != nil || state.EndedAt.IsZero() {
			continue
		}
		id := strings.TrimPrefix(msg.Subject, batchStateKey(""))
		for _, filter := range []string{resultKeys(id), batchKey(id, ""), batchStateKey(id)} {
			if err := b.batches.Purge(ctx, filter, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
