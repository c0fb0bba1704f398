package api

import (
	"slices"
	"time"
)

// UsageQuery selects and groups ledger rows.
type UsageQuery struct {
	// GroupBy holds names from UsageGroups. None gives one row of totals.
	GroupBy []string
	// From and To may be zero. To is exclusive.
	From, To time.Time
	// Tenant is empty for all tenants.
	Tenant string
}

// UsageGroups are the names that a report can be grouped by.
var UsageGroups = []string{
	"tenant", "feature", "endpoint", "provider", "model", "priority", "status", "month", "day", "hour", "tier",
}

// UsageRow is one row of a report. Of the group fields, only those asked for are set.
type UsageRow struct {
	Tenant   *string `json:"tenant,omitempty"`
	Feature  *string `json:"feature,omitempty"`
	Endpoint *string `json:"endpoint,omitempty"`
	Provider *string `json:"provider,omitempty"`
	Model    *string `json:"model,omitempty"`
	Priority *string `json:"priority,omitempty"`
	Status   *string `json:"status,omitempty"`
	// Tier is the service tier that was billed: standard, or a name such as flex or batch.
	Tier *string `json:"tier,omitempty"`
	// Month, Day and Hour are in UTC: 2026-01, 2026-01-02 and 2026-01-02T03:00:00Z.
	Month *string `json:"month,omitempty"`
	Day   *string `json:"day,omitempty"`
	Hour  *string `json:"hour,omitempty"`

	Requests int64 `json:"requests"`
	Attempts int64 `json:"attempts"`
	// InputTokens includes the cache tokens.
	InputTokens      int64   `json:"input_tokens"`
	OutputTokens     int64   `json:"output_tokens"`
	CacheReadTokens  int64   `json:"cache_read_tokens"`
	CacheWriteTokens int64   `json:"cache_write_tokens"`
	RequestChars     int64   `json:"request_chars"`
	ResponseChars    int64   `json:"response_chars"`
	CostUSD          float64 `json:"cost_usd"`
	UnpricedRequests int64   `json:"unpriced_requests"`
	// EstimatedRequests are those whose tokens the provider did not report.
	EstimatedRequests int64 `json:"estimated_requests"`
	// SavedUSD is how much more the calls would have cost on the standard tier.
	SavedUSD float64 `json:"saved_usd"`
}

// UsageReport is the answer of GET /v1/usage.
type UsageReport struct {
	Data []UsageRow `json:"data"`
}

// Group returns the row's value for one of UsageGroups, or "" if it was not grouped by that.
func (r *UsageRow) Group(name string) string {
	values := []*string{r.Tenant, r.Feature, r.Endpoint, r.Provider, r.Model, r.Priority, r.Status, r.Month, r.Day, r.Hour, r.Tier}
	if i := slices.Index(UsageGroups, name); i >= 0 && values[i] != nil {
		return *values[i]
	}
	return ""
}
