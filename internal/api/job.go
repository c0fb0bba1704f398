// Package api holds the types of Sluice's own HTTP API, as the edge writes them and clients read them.
package api

import (
	"encoding/json"
	"time"

	"github.com/tidwall/gjson"
)

// The headers that callers send.
const (
	HeaderPriority       = "X-Sluice-Priority"
	HeaderTenant         = "X-Sluice-Tenant"
	HeaderFeature        = "X-Sluice-Feature"
	HeaderMaxWait        = "X-Sluice-Max-Wait"
	HeaderExpiresIn      = "X-Sluice-Expires-In"
	HeaderFallback       = "X-Sluice-Fallback"
	HeaderSession        = "X-Sluice-Session"
	HeaderIdempotencyKey = "Idempotency-Key"
)

// The headers that replies carry.
const (
	HeaderJobID    = "X-Sluice-Job-Id"
	HeaderProvider = "X-Sluice-Provider"
	HeaderModel    = "X-Sluice-Model"
	HeaderAttempts = "X-Sluice-Attempts"
	HeaderQueueMS  = "X-Sluice-Queue-Ms"
	HeaderDropped  = "X-Sluice-Dropped"
)

// JobStatus is where a job is in its life.
type JobStatus string

const (
	Waiting   JobStatus = "waiting"
	Queued    JobStatus = "queued"
	Running   JobStatus = "running"
	Succeeded JobStatus = "succeeded"
	Failed    JobStatus = "failed"
	Cancelled JobStatus = "cancelled"
	Expired   JobStatus = "expired"
)

// JobStatuses lists every status, in the order of a job's life.
var JobStatuses = []JobStatus{Waiting, Queued, Running, Succeeded, Failed, Cancelled, Expired}

// Ended reports whether the status is final.
func (s JobStatus) Ended() bool {
	return s == Succeeded || s == Failed || s == Cancelled || s == Expired
}

// The topics that a caller can wait for.
const (
	CoreReady = "CORE_READY"
	AIReady   = "AI_READY"
)

// Submission is the body of POST /v1/jobs.
type Submission struct {
	URL      string          `json:"url"`
	Body     json.RawMessage `json:"body"`
	Metadata json.RawMessage `json:"metadata,omitempty"`
	Inputs   []string        `json:"inputs,omitempty"`
}

// Job is a kept job.
type Job struct {
	ID       string          `json:"id"`
	Object   string          `json:"object"`
	Status   JobStatus       `json:"status"`
	URL      string          `json:"url"`
	Tenant   string          `json:"tenant"`
	Feature  string          `json:"feature,omitempty"`
	Priority string          `json:"priority"`
	Metadata json.RawMessage `json:"metadata"`
	BatchID  string          `json:"batch_id,omitempty"`
	RetryOf  string          `json:"retry_of,omitempty"`
	// RetriedAs is the job that retrying this one has made.
	RetriedAs string `json:"retried_as,omitempty"`

	CreatedAt time.Time  `json:"created_at"`
	ExpiresAt *time.Time `json:"expires_at,omitempty"`
	EndedAt   *time.Time `json:"ended_at,omitempty"`

	Provider string `json:"provider"`
	Model    string `json:"model"`
	Attempts int    `json:"attempts"`
	// Tier is empty for the standard one. RemoteBatch is the provider's id of the batch that has, or had, the job's line.
	// In a list only ended jobs have it.
	Tier        string `json:"tier,omitempty"`
	RemoteBatch string `json:"remote_batch,omitempty"`

	// MissingInputs is set while the job is waiting.
	MissingInputs []string `json:"missing_inputs,omitempty"`
	// QueuePosition (1 is next) and EstimatedStart are set on a queued job that is read by its id.
	QueuePosition  int        `json:"queue_position,omitempty"`
	EstimatedStart *time.Time `json:"estimated_start,omitempty"`

	// Response is null until the job ends, in lists, and once it is erased.
	Response *Response `json:"response"`
	Error    *JobError `json:"error"`
	Usage    *JobUsage `json:"usage,omitempty"`
	Erased   bool      `json:"erased,omitempty"`
	Token    string    `json:"token,omitempty"`
}

// Response is a provider's answer.
type Response struct {
	StatusCode int             `json:"status_code"`
	Body       json.RawMessage `json:"body"`
}

// AsJSON returns body unchanged if it is JSON, and otherwise as a JSON string.
func AsJSON(body []byte) json.RawMessage {
	if json.Valid(body) {
		return body
	}
	return gjson.AppendJSONString(nil, string(body))
}

// JobError says why a job did not succeed.
type JobError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
}

// JobUsage is what one job used.
type JobUsage struct {
	InputTokens  int64    `json:"input_tokens"`
	OutputTokens int64    `json:"output_tokens"`
	CostUSD      *float64 `json:"cost_usd,omitempty"`
}

// JobList is a page of GET /v1/jobs, newest first. LastID is the next page's `after`. A page can be short or
// empty although HasMore is set, and LastID then names a job that is not in it.
type JobList struct {
	Data    []Job  `json:"data"`
	HasMore bool   `json:"has_more"`
	LastID  string `json:"last_id,omitempty"`
}

// Signal is the answer to a wait.
type Signal struct {
	Type   string    `json:"type"`
	JobID  string    `json:"job_id"`
	Status JobStatus `json:"status"`
	At     time.Time `json:"at"`
}

// InputsMissing is the answer to storing an input.
type InputsMissing struct {
	Missing []string `json:"missing"`
}

// Matched is the answer to a cancel or retry in bulk.
type Matched struct {
	Matched int `json:"matched"`
	// AsOf is set by a dry run. Given back as as_of, it keeps the action to the jobs that were counted.
	AsOf string `json:"as_of,omitempty"`
}

// Events is a page of the feed.
type Events struct {
	Data []Job  `json:"data"`
	Next string `json:"next"`
}
