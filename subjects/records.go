package subjects

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var jobsPrefix = bucketPrefix(jobsBucket)

func recordKey(id, tenant string) string { return jobsPrefix + "job." + id + "." + orAny(tenant) }

// Record is a kept job as it was admitted. It is rewritten only to erase its prompt.
type Record struct {
	Job
	// Model is the name that the caller sent. NoFallback is set if the caller allowed only the first
	// target.
	Model      string   `json:"model"`
	NoFallback bool     `json:"no_fallback,omitempty"`
	Inputs     []string `json:"inputs,omitempty"`
	// Awaited is set if its caller waits on a connection. WantedBy is the expiry of its batch. The batch tier heeds both.
	Awaited  bool      `json:"awaited,omitempty"`
	WantedBy time.Time `json:"wanted_by,omitzero"`
	// Seq is the job's first queue message. For a job with inputs, that is a placeholder.
	Seq    uint64 `json:"seq,omitempty"`
	Erased bool   `json:"erased,omitempty"`
	// Order is the record's revision, and its position in lists. Erasing makes it the newest.
	Order uint64 `json:"-"`
	// StoredAt is by the NATS server's clock, and rises with Order.
	StoredAt time.Time `json:"-"`
}

func readRecord(msg store.Message) (*Record, error) {
	record := new(Record)
	var err error
	record.Body, err = format.Decode(msg.Data, record)
	if err != nil {
		return nil, err
	}
	record.Order, record.StoredAt = msg.Seq, msg.Time
	return record, nil
}

// CreateRecord stores a job's record. If it has one already, that one stays.
func (b *Bus) CreateRecord(ctx context.Context, record *Record) error {
	if _, _, err := b.jobs.CreateKey(ctx, recordKey(record.ID, record.Tenant), format.Encode(record, record.Body)); err != nil {
		return fmt.Errorf("store the record of %s: %w", record.ID, err)
	}
	return nil
}

// Record reads a job's record. An empty tenant matches any.
func (b *Bus) Record(ctx context.Context, id, tenant string) (*Record, error) {
	msg, err := b.jobs.Last(ctx, recordKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readRecord(msg)
}

// NewestRecords yields pages of a tenant's records, newest first, starting before an Order. An empty
// tenant means all tenants, and a zero Order starts at the newest.
func (b *Bus) NewestRecords(ctx context.Context, tenant string, before uint64) iter.Seq2[[]*Record, error] {
	return store.DecodedPages(b.jobs.Backward(ctx, recordKey("*", tenant), before), readRecord)
}

// OldestRecords yields the records after an Order, oldest first. It skips erased ones.
func (b *Bus) OldestRecords(ctx context.Context, after uint64) iter.Seq2[*Record, error] {
	return store.Decoded(b.jobs.Forward(ctx, recordKey("*", ""), after), func(msg store.Message) (*Record, error) {
		record, err := readRecord(msg)
		if err == nil && record.Erased {
			return nil, ErrNotFound
		}
		return record, err
	})
}

// Unfinished visits the record of every job that has no outcome, oldest first. It misses none.
func (b *Bus) Unfinished(ctx context.Context, visit func(*Record) error) error {
	return b.jobs.Each(ctx, recordKey("*", ""), func(msg store.Message) error {
		record, err := readRecord(msg)
		if err != nil {
			return err
		}
		if _, err := b.Outcome(ctx, record.ID, record.Tenant); !errors.Is(err, ErrNotFound) {
			return err
		}
		return visit(record)
	})
}
