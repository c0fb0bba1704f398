package api

import (
	"bytes"
	"encoding/json"
)

// Budget caps a tenant's use. Under a Hard one, each call's largest possible cost is reserved before it starts.
type Budget struct {
	Spend
	Hard bool `json:"hard,omitempty"`
}

// TenantLimits bound one tenant's calls, across all quotas and workers. Zero means none.
type TenantLimits struct {
	RPM         float64 `json:"rpm,omitempty"`
	TPM         float64 `json:"tpm,omitempty"`
	Concurrency int     `json:"concurrency,omitempty"`
}

// OwnTerms are what was set for one tenant at run time. Each field that is set takes the place of its plan's.
type OwnTerms struct {
	Budget OwnBudget `json:"budget,omitzero"`
	Limits OwnLimits `json:"limits,omitzero"`
}

// OwnBudget has the fields of a Budget that are set.
type OwnBudget struct {
	DailyTokens   *int64   `json:"daily_tokens,omitempty"`
	MonthlyTokens *int64   `json:"monthly_tokens,omitempty"`
	DailyUSD      *float64 `json:"daily_usd,omitempty"`
	MonthlyUSD    *float64 `json:"monthly_usd,omitempty"`
	Hard          *bool    `json:"hard,omitempty"`
}

// OwnLimits has the fields of TenantLimits that are set.
type OwnLimits struct {
	RPM         *float64 `json:"rpm,omitempty"`
	TPM         *float64 `json:"tpm,omitempty"`
	Concurrency *int     `json:"concurrency,omitempty"`
}

// TenantChange is the body of PUT /v1/tenants/{tenant}. What is left out stays. A zero returns one field to the plan's,
// and null a whole object. An empty plan, or an empty body, returns the tenant to the configured plan.
type TenantChange struct {
	Plan   *string             `json:"plan,omitempty"`
	Budget Nullable[OwnBudget] `json:"budget,omitzero"`
	Limits Nullable[OwnLimits] `json:"limits,omitzero"`
}

// Nullable tells a null from a field that is left out.
type Nullable[T any] struct {
	Given, Null bool
	Value       T
}

// MarshalJSON implements json.Marshaler.
func (n Nullable[T]) MarshalJSON() ([]byte, error) {
	if n.Null {
		return []byte("null"), nil
	}
	return json.Marshal(n.Value)
}

// UnmarshalJSON refuses a field that it does not know, since a misspelt limit would be ignored.
func (n *Nullable[T]) UnmarshalJSON(text []byte) error {
	n.Given, n.Null = true, string(text) == "null"
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	return decoder.Decode(&n.Value)
}

// TenantList is a page of GET /v1/tenants, by name. LastID is the next page's `after`. Plans names the configured ones.
type TenantList struct {
	Data    []Tenant `json:"data"`
	HasMore bool     `json:"has_more"`
	LastID  string   `json:"last_id,omitempty"`
	Plans   []string `json:"plans"`
}

// TenantStatus is a tenant whose jobs wait for its own limits, or that has used most of a budget.
type TenantStatus struct {
	Tenant string `json:"tenant"`
	// Waiting counts its queued jobs, and WaitsFor is rpm, tpm, concurrency or reservations. Both are set or neither.
	Waiting  int    `json:"waiting,omitempty"`
	WaitsFor string `json:"waits_for,omitempty"`
	// Budget names the budget of which it has used most, and Used is that part of it, from 0.8 up.
	Budget string  `json:"budget,omitempty"`
	Used   float64 `json:"used,omitempty"`
}

// The values of TenantStatus.WaitsFor.
const (
	WaitsForRPM          = "rpm"
	WaitsForTPM          = "tpm"
	WaitsForConcurrency  = "concurrency"
	WaitsForReservations = "reservations"
)

// Tenant is the answer of GET and PUT /v1/tenants/{tenant}.
type Tenant struct {
	Tenant string `json:"tenant"`
	Plan   string `json:"plan"`
	// Budget and Limits are those in force: the plan's, with what Own has in their place.
	Budget Budget       `json:"budget"`
	Limits TenantLimits `json:"limits,omitzero"`
	Own    OwnTerms     `json:"own,omitzero"`
	// Spent is what the ledger has for this UTC day and month.
	Spent Spend `json:"spent"`
	// Charged is what a hard budget counts as spent, and Reserved what it holds for calls that have not ended.
	Charged  Spend `json:"charged,omitzero"`
	Reserved Spend `json:"reserved,omitzero"`
	// WaitsFor is set while the tenant has no room under one of its own limits. See TenantStatus.
	WaitsFor string `json:"waits_for,omitempty"`
	// StoredBytes is nil while nothing is counted: no plan has a cap, and there is ample room.
	StoredBytes    *int64 `json:"stored_bytes,omitempty"`
	MaxStoredBytes int64  `json:"max_stored_bytes,omitempty"`
}

// PlanChange is a TenantChange that sets only the plan.
type PlanChange struct {
	Plan string `json:"plan"`
}

// Spend is an amount of use per day and per month.
type Spend struct {
	DailyTokens   int64   `json:"daily_tokens"`
	MonthlyTokens int64   `json:"monthly_tokens"`
	DailyUSD      float64 `json:"daily_usd"`
	MonthlyUSD    float64 `json:"monthly_usd"`
}
