package subjects

import (
	"context"
	"strconv"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

var quotasPrefix = bucketPrefix(quotasBucket)

// Quota is the state of one quota, which all workers change by compare-and-set.
// Its times are by the NATS server's clock.
type Quota struct {
	// Clock is the latest time that any writer has seen. It never runs backwards.
	Clock time.Time `json:"clock,omitzero"`
	Meter
	// Shares meter the priorities that have a max_share. It also has the entries of quota_marks.go.
	Shares map[string]*Meter `json:"shares,omitempty"`

	CooldownUntil time.Time `json:"cooldown_until,omitzero"`
	// Throttles counts the cool-downs that followed closely on one another.
	Throttles int `json:"throttles,omitempty"`
	// Pace, if set, is the fraction of the limits that applies when the cool-down ends. It then rises back
	// to 1.
	Pace float64 `json:"pace,omitempty"`
	// Heard is set once the provider has answered, and Learned holds the limits that its headers stated.
	Heard   bool       `json:"heard,omitempty"`
	Learned api.Limits `json:"learned,omitzero"`
	// GuessedRPM is the limit used after a 429 from a provider that states none. Like Pace, it rises with
	// time.
	GuessedRPM float64 `json:"guessed_rpm,omitempty"`

	// Revision is zero for a quota that has no state yet.
	Revision uint64 `json:"-"`
}

// Meter records how much of a set of limits is in use.
type Meter struct {
	// At is the start of the latest permit, which may be in the future. Spent is how far each token bucket
	// is from full at that time, and Last is that permit's own part of Spent.
	At    time.Time `json:"at,omitzero"`
	Spent Amount    `json:"spent,omitzero"`
	Last  Amount    `json:"last,omitzero"`
	// Lent is what calls used beyond their permits without waiting for it. It is repaid by LentUntil.
	Lent      Amount    `json:"lent,omitzero"`
	LentUntil time.Time `json:"lent_until,omitzero"`
	// Hours counts the requests of the last day, by Unix hour, where there is a daily limit.
	Hours map[int64]int `json:"hours,omitempty"`
	// Slots are the open calls, by worker.
	Slots map[string]Slots `json:"slots,omitempty"`
}

// Amount is a quantity in each of the rates that a quota can limit.
type Amount struct {
	Requests float64 `json:"requests,omitempty"`
	Tokens   float64 `json:"tokens,omitempty"`
	Input    float64 `json:"input,omitempty"`
	Output   float64 `json:"output,omitempty"`
}

// Slots counts one worker's open calls. They are freed at Until, unless the worker renews its lease.
type Slots struct {
	Count int       `json:"count"`
	Until time.Time `json:"until"`
}

func quotaKey(name string) string { return quotasPrefix + "quota." + escape(name) }

// Quota reads a quota's state, which is the zero Quota if it has none.
func (b *Bus) Quota(ctx context.Context, name string) (Quota, error) {
	quota, revision, err := store.Load[Quota](ctx, b.quotas, quotaKey(name))
	quota.Revision = revision
	return quota, store.IgnoreNotFound(err)
}

// Quotas reads the state of every quota that has one.
func (b *Bus) Quotas(ctx context.Context) (map[string]Quota, error) {
	quotas := map[string]Quota{}
	for msg, err := range b.quotas.Forward(ctx, quotasPrefix+"quota.*", 0) {
		if err != nil {
			return nil, err
		}
		applyAs(msg.Subject, quotasPrefix+"quota.", msg, func(name string, quota Quota) { quotas[name] = quota })
	}
	return quotas, nil
}

// SwapQuota stores the state if its Revision is still the current one, and advances the Revision. With a
// lifetime above zero, the state expires unless it is written again.
func (b *Bus) SwapQuota(ctx context.Context, name string, quota *Quota, lifetime time.Duration) error {
	header := store.Expecting(quota.Revision)
	if lifetime > 0 {
		header.Set(jetstream.MsgTTLHeader, strconv.Itoa(int(lifetime.Seconds())))
	}
	revision, err := b.quotas.Publish(ctx, quotaKey(name), format.Encode(quota, nil), header)
	if err == nil {
		quota.Revision = revision
	}
	return err
}
