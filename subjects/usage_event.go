package subjects

import (
	"time"
)

// UsageEvent is what one ended job used. It holds no prompt or answer text.
type UsageEvent struct {
	JobID    string    `json:"job_id"`
	At       time.Time `json:"at"`
	Tenant   string    `json:"tenant"`
	Feature  string    `json:"feature,omitempty"`
	Endpoint string    `json:"endpoint"`
	Priority string    `json:"priority"`
	Provider string    `json:"provider"`
	Model    string    `json:"model"`
	Status   string    `json:"status"`
	// ErrorCode is one of Sluice's own codes, never a provider's text.
	ErrorCode    string `json:"error_code,omitempty"`
	Attempts     int    `json:"attempts"`
	RequestChars int64  `json:"request_chars"`
	Consumption
	// TookMS is the time from the job's admission to its end. Pool is set if it ended in one.
	TookMS int64  `json:"took_ms,omitempty"`
	Pool   string `json:"pool,omitempty"`
	Steps  *Steps `json:"steps,omitempty"`
	// Late is set on a charge for a call that the job did not wait for.
	Late *LateCharge `json:"late,omitempty"`
	// Void is set only in an edge's journal. It takes back the job's earlier entries, and is not booked.
	Void bool `json:"void,omitempty"`
}

// LateCharge marks an event that adds its cost to a job, and no request. The ledger takes one for each job and Step,
// before or after the job's own event.
type LateCharge struct {
	// Step is any number that tells the job's late charges apart, such as the Leg of the call.
	Step int `json:"step"`
}

// Consumption is what a call read, wrote and cost.
type Consumption struct {
	// InputTokens includes the cache tokens.
	InputTokens      int64 `json:"input_tokens"`
	OutputTokens     int64 `json:"output_tokens"`
	CacheReadTokens  int64 `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens int64 `json:"cache_write_tokens,omitempty"`
	ResponseChars    int64 `json:"response_chars"`
	// Estimated says that the provider did not report the tokens.
	Estimated bool `json:"estimated,omitempty"`
	// CostUSD uses the price at the time of the call. It is nil for a model without a price.
	CostUSD *float64 `json:"cost_usd,omitempty"`
	// Tier is the service tier that the call was billed on, such as flex or batch. It is empty for the standard one.
	Tier string `json:"tier,omitempty"`
	// SavedUSD is how much more the call would have cost on the standard tier.
	SavedUSD float64 `json:"saved_usd,omitempty"`
}

// Totals is what a tenant has used in one UTC day and month, as the ledger has it.
type Totals struct {
	Tenant string `json:"tenant"`
	// Day is written like 2026-01-02. The monthly figures are for that day's month.
	Day           string  `json:"day"`
	DailyTokens   int64   `json:"daily_tokens"`
	MonthlyTokens int64   `json:"monthly_tokens"`
	DailyUSD      float64 `json:"daily_usd"`
	MonthlyUSD    float64 `json:"monthly_usd"`
}
