package subjects

import (
	"context"
	"fmt"
	"iter"
)

var jobsPrefix = bucketPrefix(jobsBucket)

func recordKey(id, tenant string) string { return jobsPrefix + "job." + id + "." + orAny(tenant) }

// Record is a kept job as it was admitted. It is rewritten only to erase its prompt.
type Record struct {
	Job
	// Model is the name that the caller sent, and NoFallback whether it kept to the first target.
	Model      string   `json:"model"`
	NoFallback bool     `json:"no_fallback,omitempty"`
	Inputs     []string `json:"inputs,omitempty"`
	// Seq is the job's first queue message. For a job with inputs, that only holds its place.
	Seq    uint64 `json:"seq,omitempty"`
	Erased bool   `json:"erased,omitempty"`
	// Order is the record's revision, and its place in lists. Erasing moves it to the front.
	Order uint64 `json:"-"`
}

func readRecord(msg stored) (*Record, error) {
	record := new(Record)
	var err error
	if record.Body, err = decode(msg.Data, record); err != nil {
		return nil, err
	}
	record.Order = msg.Seq
	return record, nil
}

// CreateRecord stores a job's record. If it has one already, that one stays.
func (b *Bus) CreateRecord(ctx context.Context, record *Record) error {
	if _, _, err := b.jobs.createKey(ctx, recordKey(record.ID, record.Tenant), encode(record, record.Body)); err != nil {
		return fmt.Errorf("store the record of %s: %w", record.ID, err)
	}
	return nil
}

// Record reads a job's record. An empty tenant matches any.
func (b *Bus) Record(ctx context.Context, id, tenant string) (*Record, error) {
	msg, err := b.jobs.last(ctx, recordKey(id, tenant))
	if err != nil {
		return nil, err
	}
	return readRecord(msg)
}

// NewestRecords yields pages of a tenant's records (empty: everyone's) that come before an Order
// (zero: all), newest first.
func (b *Bus) NewestRecords(ctx context.Context, tenant string, before uint64) iter.Seq2[[]*Record, error] {
	return decodedPages(b.jobs.backward(ctx, recordKey("*", tenant), before), readRecord)
}

// OldestRecords yields the records that come after an Order, oldest first. It passes over erased ones.
func (b *Bus) OldestRecords(ctx context.Context, after uint64) iter.Seq2[*Record, error] {
	return decoded(b.jobs.forward(ctx, recordKey("*", ""), after), func(msg stored) (*Record, error) {
		record, err := readRecord(msg)
		if err == nil && record.Erased {
			return nil, ErrNotFound
		}
		return record, err
	})
}
