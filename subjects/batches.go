package subjects

import (
	"context"
	"errors"
	"iter"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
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

	// Parts hold its lines, so that it needs its file no more. A batch with Mistakes has none.
	Parts    []BatchPart      `json:"parts,omitempty"`
	Mistakes []api.BatchError `json:"mistakes,omitempty"`

	// Order is the batch's place in lists.
	Order uint64 `json:"-"`
}

// Lines counts the batch's lines.
func (b *Batch) Lines() (lines int) {
	for _, part := range b.Parts {
		lines += part.Lines
	}
	return lines
}

// JobID is that of the job that a line runs as.
func (b *Batch) JobID(index int) string {
	return DerivedID("job", b.ID, strconv.FormatInt(b.CreatedAt.UnixNano(), 10), strconv.Itoa(index))
}

// BatchState is how far a batch has come.
type BatchState struct {
	// Started counts the lines that are jobs, from the first on.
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
}

func readBatch(msg stored) (*Batch, error) {
	batch := &Batch{Order: msg.Seq}
	_, err := decode(msg.Data, batch)
	return batch, err
}

// CreateBatch stores a batch unless one has its id, and returns the one that holds.
// It is marked as open first, so the keeper misses none.
func (b *Bus) CreateBatch(ctx context.Context, batch *Batch) (*Batch, error) {
	if _, err := b.batches.publish(ctx, openBatchKey(batch.ID), encode(&struct{}{}, nil), nil); err != nil {
		return nil, err
	}
	holds, earlier, err := b.batches.createKey(ctx, batchKey(batch.ID, batch.Tenant), encode(batch, nil))
	if err == nil && earlier {
		return readBatch(holds)
	}
	return batch, err
}

// Batch reads a batch. An empty tenant matches any.
func (b *Bus) Batch(ctx context.Context, id, tenant string) (*Batch, error) {
	msg, err := b.batches.last(ctx, batchKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readBatch(msg)
}

// NewestBatches yields a tenant's batches (empty: everyone's) that come before an Order (zero: all).
func (b *Bus) NewestBatches(ctx context.Context, tenant string, before uint64) iter.Seq2[*Batch, error] {
	return decoded(flattened(b.batches.backward(ctx, batchKey("*", tenant), before)), readBatch)
}

// BatchState reads a batch's state, which is the zero one before its first step.
func (b *Bus) BatchState(ctx context.Context, id string) (BatchState, error) {
	state, _, err := load[BatchState](ctx, b.batches, batchStateKey(id))
	return state, unlessMissing(err)
}

// UpdateBatchState changes a batch's state, unless change returns false. It may be called repeatedly.
func (b *Bus) UpdateBatchState(ctx context.Context, id string, change func(*BatchState) bool) (BatchState, error) {
	return update(ctx, b.batches, batchStateKey(id), change)
}

// OpenBatch marks a batch that the keeper has work on.
type OpenBatch struct {
	ID    string
	Since time.Time
}

// OpenBatches yields the marks, oldest first.
func (b *Bus) OpenBatches(ctx context.Context) iter.Seq2[OpenBatch, error] {
	return decoded(b.batches.forward(ctx, openBatchKey("*"), 0), func(msg stored) (OpenBatch, error) {
		return OpenBatch{ID: strings.TrimPrefix(msg.Subject, openBatchKey("")), Since: msg.Time}, nil
	})
}

// BatchIsOpen reports whether a batch has its mark.
func (b *Bus) BatchIsOpen(ctx context.Context, id string) (bool, error) {
	_, err := b.batches.last(ctx, openBatchKey(id))
	return err == nil, unlessMissing(err)
}

// CloseBatch removes what an ended batch needed only while it ran.
func (b *Bus) CloseBatch(ctx context.Context, batch *Batch) error {
	if err := errors.Join(b.DeleteParts(ctx, batch.Parts), b.batches.purge(ctx, resultKeys(batch.ID), 0)); err != nil {
		return err
	}
	return b.batches.purge(ctx, openBatchKey(batch.ID), 0)
}

// ForgetBatches removes the batches that ended before a time.
func (b *Bus) ForgetBatches(ctx context.Context, before time.Time) error {
	for msg, err := range b.batches.forward(ctx, batchStateKey("*"), 0) {
		if err != nil || !msg.Time.Before(before) {
			return err
		}
		var state BatchState
		if _, err := decode(msg.Data, &state); err != nil || state.EndedAt.IsZero() {
			continue
		}
		id := strings.TrimPrefix(msg.Subject, batchStateKey(""))
		for _, filter := range []string{resultKeys(id), batchKey(id, ""), batchStateKey(id)} {
			if err := b.batches.purge(ctx, filter, 0); err != nil {
				return err
			}
		}
	}
	return nil
}
