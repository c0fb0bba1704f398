package subjects

import (
	"context"
	"strings"
	"time"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/subjects/internal/format"
	"github.com/sluice-llm/sluice/subjects/internal/store"
)

// The kinds of key in the tenants' bucket that the first release lacks.
const (
	useKind   = "use."
	termsKind = "terms."
)

// TenantUse is what a tenant has in use of its own limits and of its hard budget. Workers change it by
// compare-and-set. A tenant with neither has none.
type TenantUse struct {
	Meter  Meter       `json:"meter,omitzero"`
	Budget BudgetState `json:"budget,omitzero"`
	// WaitsFor is the limit that last left the tenant no room, and WaitsUntil when that ended or should end.
	WaitsFor   string    `json:"waits_for,omitempty"`
	WaitsUntil time.Time `json:"waits_until,omitzero"`

	// Revision is zero for a tenant that has no state yet.
	Revision uint64 `json:"-"`
}

// BudgetState is what is spent and reserved under a hard budget.
type BudgetState struct {
	// Day is written like 2026-01-02. Monthly is for that day's month.
	Day     string `json:"day,omitempty"`
	Daily   Outlay `json:"daily,omitzero"`
	Monthly Outlay `json:"monthly,omitzero"`
	// Holders are those who have reserved something lately: workers, and providers' batches.
	Holders map[string]Holding `json:"holders,omitempty"`
	// KeptOutAt is about when open reservations last made a job wait.
	KeptOutAt time.Time `json:"kept_out_at,omitzero"`
}

// Holding is one holder's part of a budget. Its amounts are totals, so a write that is repeated does no harm.
type Holding struct {
	// Open is reserved for calls that have not ended. At Until it is charged, unless the holder renews it.
	Open  Outlay    `json:"open,omitzero"`
	Until time.Time `json:"until"`
	// Charged is all that was spent in this holder's name.
	Charged Outlay `json:"charged,omitzero"`
}

// Outlay is an amount of money and tokens. Money is in billionths of a US dollar, so that sums are exact.
type Outlay struct {
	NanoUSD int64 `json:"nano_usd,omitempty"`
	Tokens  int64 `json:"tokens,omitempty"`
}

// Plus returns c + other.
func (c Outlay) Plus(other Outlay) Outlay {
	return Outlay{c.NanoUSD + other.NanoUSD, c.Tokens + other.Tokens}
}

// Minus returns c - other, which can be negative.
func (c Outlay) Minus(other Outlay) Outlay {
	return Outlay{c.NanoUSD - other.NanoUSD, c.Tokens - other.Tokens}
}

// AtLeast raises each amount to floor's.
func (c Outlay) AtLeast(floor Outlay) Outlay {
	return Outlay{max(c.NanoUSD, floor.NanoUSD), max(c.Tokens, floor.Tokens)}
}

// Ceiling is what a request's body says about the most that it can cost. Only a job under a hard budget has one.
type Ceiling struct {
	// Answers counts the answers that it asks for. MaxTokens caps each, and is zero if nothing does.
	Answers   int `json:"answers"`
	MaxTokens int `json:"max_tokens,omitempty"`
	// Premium is set if it asks for a tier or a speed that may cost more than the standard one.
	Premium bool `json:"premium,omitempty"`
	// OtherBytes is the text in fields that the prompt's estimate leaves out, and that a provider may read as input.
	OtherBytes int `json:"other_bytes,omitempty"`
	// Unclear names a field that decides the cost, and that a provider may read differently than Sluice does.
	Unclear string `json:"unclear,omitempty"`
}

// TenantUse reads a tenant's use, which is the zero TenantUse if it has none.
func (b *Bus) TenantUse(ctx context.Context, tenant string) (TenantUse, error) {
	use, revision, err := store.Load[TenantUse](ctx, b.tenants, tenantsPrefix+useKind+escape(tenant))
	use.Revision = revision
	return use, store.IgnoreNotFound(err)
}

// SwapTenantUse stores the use if its Revision is still the current one, and advances the Revision.
func (b *Bus) SwapTenantUse(ctx context.Context, tenant string, use *TenantUse) error {
	revision, err := b.tenants.Swap(ctx, tenantsPrefix+useKind+escape(tenant), format.Encode(use, nil), use.Revision)
	if err == nil {
		use.Revision = revision
	}
	return err
}

// MeteredTenants names the tenants that have a TenantUse. It reads no key, so a recorder may call it.
func (b *Bus) MeteredTenants(ctx context.Context) (tenants []string, err error) {
	state, err := b.tenants.Info(ctx, tenantsPrefix+useKind+"*")
	for key := range state.Subjects {
		tenants = append(tenants, unescape(strings.TrimPrefix(key, tenantsPrefix+useKind)))
	}
	return tenants, err
}

// UpdateOwnTerms changes a tenant's own budget and limits. change may run more than once.
func (b *Bus) UpdateOwnTerms(ctx context.Context, tenant string, change func(*api.OwnTerms)) (api.OwnTerms, error) {
	return store.Update(ctx, b.tenants, tenantsPrefix+termsKind+escape(tenant), func(own *api.OwnTerms) bool {
		change(own)
		return true
	})
}

// TenantNews takes the entries of the tenants' bucket. Any of its functions may be nil.
type TenantNews struct {
	Totals func(tenant string, totals Totals)
	Plan   func(tenant string, chosen ChosenPlan)
	Terms  func(tenant string, own api.OwnTerms)
	Use    func(tenant string, use TenantUse)
}

// FollowTenants reports all entries before it returns, then each change until ctx ends.
func (b *Bus) FollowTenants(ctx context.Context, news TenantNews) error {
	_, err := watch(ctx, b.tenants, func(key string, msg store.Message) {
		applyAs(key, "totals.", msg, news.Totals)
		applyAs(key, "plan.", msg, news.Plan)
		applyAs(key, termsKind, msg, news.Terms)
		if news.Use != nil {
			applyAs(key, useKind, msg, func(tenant string, use TenantUse) {
				use.Revision = msg.Seq
				news.Use(tenant, use)
			})
		}
	})
	return err
}

// MissingTenantPermission is a subject that this process needs for tenants' limits and hard budgets, and that NATS
// refuses it. It is empty if there is none.
func (b *Bus) MissingTenantPermission() string { return b.missingTenantPermission }

// deniedTenantKeys finds that subject. The first release's permissions have neither of them.
func (b *Bus) deniedTenantKeys(roles config.Roles) (string, error) {
	var needed []string
	if roles.Worker {
		needed = append(needed, tenantsPrefix+useKind)
	}
	if roles.Edge {
		needed = append(needed, tenantsPrefix+termsKind)
	}
	for _, prefix := range needed {
		permitted, err := b.conn.MayPublish(prefix + "probe")
		if err != nil {
			return "", err
		} else if !permitted {
			return prefix + "*", nil
		}
	}
	return "", nil
}
