package api

import "encoding/json"

// The purposes that a file can have.
const (
	PurposeBatch       = "batch"
	PurposeBatchOutput = "batch_output"
)

// File is OpenAI's file object. Its times, like a batch's, are Unix seconds.
type File struct {
	ID        string `json:"id"`
	Object    string `json:"object"`
	Bytes     int64  `json:"bytes"`
	CreatedAt int64  `json:"created_at"`
	ExpiresAt int64  `json:"expires_at"`
	Filename  string `json:"filename"`
	Purpose   string `json:"purpose"`
	Status    string `json:"status"`
}

// Deleted is the answer to deleting a file.
type Deleted struct {
	ID      string `json:"id"`
	Object  string `json:"object"`
	Deleted bool   `json:"deleted"`
}

// Page is a list in OpenAI's form.
type Page[T any] struct {
	Object  string  `json:"object"`
	Data    []T     `json:"data"`
	FirstID *string `json:"first_id"`
	LastID  *string `json:"last_id"`
	HasMore bool    `json:"has_more"`
}

// BatchStatus is where a batch is in its life.
type BatchStatus string

const (
	BatchInProgress BatchStatus = "in_progress"
	BatchFinalizing BatchStatus = "finalizing"
	BatchCancelling BatchStatus = "cancelling"
	BatchCompleted  BatchStatus = "completed"
	// BatchFailed means that the file has mistakes, and no line ran.
	BatchFailed    BatchStatus = "failed"
	BatchExpired   BatchStatus = "expired"
	BatchCancelled BatchStatus = "cancelled"
)

// Ended reports whether the status is final.
func (s BatchStatus) Ended() bool {
	return s == BatchCompleted || s == BatchFailed || s == BatchExpired || s == BatchCancelled
}

// BatchRequest is the body of POST /v1/batches.
type BatchRequest struct {
	InputFileID        string            `json:"input_file_id"`
	Endpoint           string            `json:"endpoint"`
	CompletionWindow   string            `json:"completion_window"`
	Metadata           map[string]string `json:"metadata,omitempty"`
	OutputExpiresAfter *Lifetime         `json:"output_expires_after,omitempty"`
}

// Lifetime asks for a file to be removed sooner than batches.retention.
type Lifetime struct {
	Anchor  string `json:"anchor"`
	Seconds int64  `json:"seconds"`
}

// Batch is OpenAI's batch object.
type Batch struct {
	ID               string            `json:"id"`
	Object           string            `json:"object"`
	Endpoint         string            `json:"endpoint"`
	InputFileID      string            `json:"input_file_id"`
	CompletionWindow string            `json:"completion_window"`
	Status           BatchStatus       `json:"status"`
	OutputFileID     *string           `json:"output_file_id"`
	ErrorFileID      *string           `json:"error_file_id"`
	Errors           *BatchErrors      `json:"errors"`
	Counts           BatchCounts       `json:"request_counts"`
	Metadata         map[string]string `json:"metadata"`
	// Model is set if every line names the same one, and Usage once the batch has ended.
	Model *string     `json:"model"`
	Usage *BatchUsage `json:"usage"`

	CreatedAt    int64  `json:"created_at"`
	ExpiresAt    int64  `json:"expires_at"`
	InProgressAt *int64 `json:"in_progress_at"`
	FinalizingAt *int64 `json:"finalizing_at"`
	CancellingAt *int64 `json:"cancelling_at"`
	CompletedAt  *int64 `json:"completed_at"`
	FailedAt     *int64 `json:"failed_at"`
	ExpiredAt    *int64 `json:"expired_at"`
	CancelledAt  *int64 `json:"cancelled_at"`
}

// BatchCounts counts a batch's lines.
type BatchCounts struct {
	Total     int `json:"total"`
	Completed int `json:"completed"`
	Failed    int `json:"failed"`
}

// BatchUsage sums the usage that a batch's answers report.
type BatchUsage struct {
	InputTokens  int64 `json:"input_tokens"`
	InputDetails struct {
		CachedTokens int64 `json:"cached_tokens"`
	} `json:"input_tokens_details"`
	OutputTokens  int64 `json:"output_tokens"`
	OutputDetails struct {
		ReasoningTokens int64 `json:"reasoning_tokens"`
	} `json:"output_tokens_details"`
	TotalTokens int64 `json:"total_tokens"`
}

// BatchErrors lists the mistakes in a batch's file.
type BatchErrors struct {
	Object string       `json:"object"`
	Data   []BatchError `json:"data"`
}

// BatchError is one mistake. Line counts from 1, and is left out if the mistake is the whole file's.
type BatchError struct {
	Code    string `json:"code"`
	Message string `json:"message"`
	Param   string `json:"param,omitempty"`
	Line    int    `json:"line,omitempty"`
}

// BatchResult is a line of an output or error file.
type BatchResult struct {
	ID       string         `json:"id"`
	CustomID string         `json:"custom_id"`
	Response *BatchResponse `json:"response"`
	Error    *JobError      `json:"error"`
}

// BatchResponse is a provider's answer to a line. RequestID is the line's job.
type BatchResponse struct {
	StatusCode int             `json:"status_code"`
	RequestID  string          `json:"request_id"`
	Body       json.RawMessage `json:"body"`
}
