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
	// Void is set only in an edge's journal. It takes back the job's earlier entries, and is not booked.
	Void bool `json:"void,omitempty"`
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
