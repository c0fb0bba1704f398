package api

import "time"

// Call is the ledger's record of an ended job, held or kept. It holds no prompt or answer.
type Call struct {
	ID        string    `json:"id"`
	Object    string    `json:"object"`
	Status    JobStatus `json:"status"`
	ErrorCode string    `json:"error_code,omitempty"`
	URL       string    `json:"url"`
	Tenant    string    `json:"tenant"`
	Feature   string    `json:"feature,omitempty"`
	Priority  string    `json:"priority"`
	CreatedAt time.Time `json:"created_at"`
	EndedAt   time.Time `json:"ended_at"`

	// These are of the job's last call.
	Provider         string `json:"provider"`
	Model            string `json:"model"`
	Pool             string `json:"pool,omitempty"`
	Tier             string `json:"tier"`
	InputTokens      int64  `json:"input_tokens"`
	OutputTokens     int64  `json:"output_tokens"`
	CacheReadTokens  int64  `json:"cache_read_tokens,omitempty"`
	CacheWriteTokens int64  `json:"cache_write_tokens,omitempty"`
	Estimated        bool   `json:"estimated,omitempty"`

	// These are of all its calls. CostUSD is nil if none has a price.
	Attempts     int64      `json:"attempts"`
	CostUSD      *float64   `json:"cost_usd,omitempty"`
	SavedUSD     float64    `json:"saved_usd,omitempty"`
	Steps        []CallStep `json:"steps"`
	OmittedSteps int        `json:"omitted_steps,omitempty"`
}

// CallStep is one call to a provider, or one target that was skipped.
type CallStep struct {
	Provider string `json:"provider"`
	Model    string `json:"model"`
	// Skipped says why no call was made.
	Skipped    string   `json:"skipped,omitempty"`
	StatusCode int      `json:"status_code,omitempty"`
	RequestID  string   `json:"request_id,omitempty"`
	ErrorCode  string   `json:"error_code,omitempty"`
	WaitMS     int64    `json:"wait_ms"`
	DurationMS int64    `json:"duration_ms"`
	Dropped    []string `json:"dropped,omitempty"`

	// These are set on a call that is billed although the job did not end with it.
	InputTokens  int64    `json:"input_tokens,omitempty"`
	OutputTokens int64    `json:"output_tokens,omitempty"`
	Estimated    bool     `json:"estimated,omitempty"`
	CostUSD      *float64 `json:"cost_usd,omitempty"`
	// Late is set if the job had gone on without the call when its cost became known.
	Late bool `json:"late,omitempty"`
}

// CallQuery selects a page of records. An empty field matches all.
type CallQuery struct {
	Status                              JobStatus
	Tenant, Feature, Priority, Provider string
	CreatedAfter, CreatedBefore         time.Time
	// After is the previous page's LastID.
	After string
	Limit int
}

// CallList is a page of GET /v1/calls. It is paged like a JobList.
type CallList struct {
	Data    []Call `json:"data"`
	HasMore bool   `json:"has_more"`
	LastID  string `json:"last_id,omitempty"`
}
