package subjects

import (
	"context"
	"fmt"
	"iter"
	"time"
)

var jobsPrefix = bucketPrefix(jobsBucket)

func recordKey(id, tenant string) string { return jobsPrefix + "job." + id + "." + orAny(tenant) }
func stateKey(id string) string          { return jobsPrefix + "state." + id }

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

// State is what has happened to a kept job since it was admitted. It is changed by compare-and-set,
// which decides between two workers, or a worker and a move. A job that only waits has none.
type State struct {
	Progress
	// Seq is the one valid queue message. It is zero from a move's start until the new one is stored.
	Seq uint64 `json:"seq,omitempty"`
	// Worker runs the job now, and Call names that call or the last one.
	Worker string `json:"worker,omitempty"`
	Call   string `json:"call,omitempty"`
	// NotBefore is the end of a retry's delay.
	NotBefore time.Time `json:"not_before,omitzero"`
	// ReadyAt is when the last input was stored.
	ReadyAt time.Time `json:"ready_at,omitzero"`
	// Blob holds the queued body, if that is large.
	Blob string `json:"blob,omitempty"`

	// Revision is zero for a job that has no state yet.
	Revision uint64 `json:"-"`
}

func readState(msg stored) (State, error) {
	state := State{Revision: msg.Seq}
	_, err := decode(msg.Data, &state)
	return state, err
}

// State reads a job's state, which is the zero State if it has none.
func (b *Bus) State(ctx context.Context, id string) (State, error) {
	msg, err := b.jobs.last(ctx, stateKey(id))
	if err != nil {
		return State{}, unlessMissing(err)
	}
	return readState(msg)
}

// StatesOf reads the states of up to 1,024 jobs by their ids, for a list.
func (b *Bus) StatesOf(ctx context.Context, records []*Record) (map[string]State, error) {
	keys := make([]string, len(records))
	for i, record := range records {
		keys[i] = stateKey(record.ID)
	}
	messages, err := b.jobs.lastOfEach(ctx, keys)
	states := make(map[string]State, len(messages))
	for _, msg := range messages {
		if state, err := readState(msg); err == nil {
			states[msg.Subject[len(stateKey("")):]] = state
		}
	}
	return states, err
}

// SwapState stores the state if its Revision is still the current one, and advances the Revision.
func (b *Bus) SwapState(ctx context.Context, id string, state *State) error {
	revision, err := b.jobs.swap(ctx, stateKey(id), encode(state, nil), state.Revision)
	if err == nil {
		state.Revision = revision
	}
	return err
}

// Claim ties an Idempotency-Key to a job and to the request that made it.
type Claim struct {
	Job     string `json:"job"`
	Request string `json:"request"`
}

func claimKey(name string) string { return jobsPrefix + "claim." + name }

// Claim reads a claim.
func (b *Bus) Claim(ctx context.Context, name string) (Claim, error) {
	claim, _, err := load[Claim](ctx, b.jobs, claimKey(name))
	return claim, err
}

// StakeClaim stores a claim unless one exists, and returns the one that holds.
func (b *Bus) StakeClaim(ctx context.Context, name string, claim Claim) (Claim, error) {
	holds, earlier, err := b.jobs.createKey(ctx, claimKey(name), encode(&claim, nil))
	if err == nil && earlier {
		_, err = decode(holds.Data, &claim)
	}
	return claim, err
}
