package api

import (
	"fmt"
	"net/http"
)

// Code is the stable name of an error.
type Code struct {
	Name   string
	Status int
}

// Sluice's own errors. Package provider has the codes for a failed call to a provider.
var (
	InvalidJSON     = code("invalid_json", http.StatusBadRequest)
	InvalidRequest  = code("invalid_request", http.StatusBadRequest)
	UnknownPriority = code("unknown_priority", http.StatusBadRequest)
	UnknownTopic    = code("unknown_topic", http.StatusBadRequest)
	UnknownInput    = code("unknown_input", http.StatusBadRequest)
	UnpricedModel   = code("model_unpriced", http.StatusBadRequest)
	InvalidCursor   = code("invalid_cursor", http.StatusBadRequest)

	InvalidKey        = code("invalid_api_key", http.StatusUnauthorized)
	OverBudget        = code("budget_exceeded", http.StatusPaymentRequired)
	Forbidden         = code("forbidden", http.StatusForbidden)
	ForbiddenTenant   = code("tenant_forbidden", http.StatusForbidden)
	ForbiddenPriority = code("priority_forbidden", http.StatusForbidden)
	ForbiddenModel    = code("model_forbidden", http.StatusForbidden)
	ForbiddenOrigin   = code("origin_forbidden", http.StatusForbidden)

	NotFound     = code("not_found", http.StatusNotFound)
	UnknownModel = code("model_not_found", http.StatusNotFound)
	UnknownJob   = code("job_not_found", http.StatusNotFound)
	UnknownState = code("state_not_found", http.StatusNotFound)
	BadMethod    = code("method_not_allowed", http.StatusMethodNotAllowed)

	InputConflict = code("input_conflict", http.StatusConflict)
	WrongState    = code("wrong_state", http.StatusConflict)
	JobCancelled  = code("cancelled", http.StatusConflict)
	LineCancelled = code("batch_cancelled", http.StatusConflict)
	NoResult      = code("no_result", http.StatusGone)
	StaleCursor   = code("cursor_expired", http.StatusGone)
	TooLarge      = code("request_too_large", http.StatusRequestEntityTooLarge)
	BadEncoding   = code("unsupported_encoding", http.StatusUnsupportedMediaType)
	KeyReused     = code("idempotency_mismatch", http.StatusUnprocessableEntity)

	QueueFull         = code("queue_full", http.StatusTooManyRequests)
	TenantQueueFull   = code("tenant_queue_full", http.StatusTooManyRequests)
	TenantStorageFull = code("tenant_storage_full", http.StatusTooManyRequests)
	TooManyWaiters    = code("too_many_waiters", http.StatusTooManyRequests)
	MaxWaitPassed     = code("max_wait_exceeded", http.StatusTooManyRequests)

	Internal          = code("internal_error", http.StatusInternalServerError)
	TooManyTakeovers  = code("too_many_takeovers", http.StatusInternalServerError)
	StreamInterrupted = code("stream_interrupted", http.StatusBadGateway)
	NATSUnavailable   = code("nats_unavailable", http.StatusServiceUnavailable)
	StorageFull       = code("storage_full", http.StatusServiceUnavailable)
	MemoryFull        = code("memory_full", http.StatusServiceUnavailable)
	LedgerUnavailable = code("ledger_unavailable", http.StatusServiceUnavailable)
	NewerFormat       = code("newer_format", http.StatusServiceUnavailable)
	NoWorkers         = code("no_workers", http.StatusServiceUnavailable)
	ShuttingDown      = code("shutting_down", http.StatusServiceUnavailable)
	WaitDisplaced     = code("wait_displaced", http.StatusServiceUnavailable)
	ProviderDown      = code("provider_down", http.StatusServiceUnavailable)
	ProviderRemoved   = code("provider_removed", http.StatusBadGateway)
	LineExpired       = code("batch_expired", http.StatusGatewayTimeout)
	JobExpired        = code("expired", http.StatusGatewayTimeout)
)

var codes = map[string]Code{}

func code(name string, status int) Code {
	codes[name] = Code{name, status}
	return codes[name]
}

// CodeNamed finds one of the codes above.
func CodeNamed(name string) (Code, bool) {
	c, ok := codes[name]
	return c, ok
}

// Refusal is an error that is meant for the caller.
type Refusal struct {
	Code    Code
	Message string
	// Param names the field or header at fault, if one is.
	Param string
}

func (r *Refusal) Error() string { return r.Message }

// Refuse returns a Refusal with this code.
func (c Code) Refuse(format string, args ...any) *Refusal {
	return &Refusal{Code: c, Message: fmt.Sprintf(format, args...)}
}

// About names the field or header at fault.
func (r *Refusal) About(param string) *Refusal {
	r.Param = param
	return r
}

// JobError converts the refusal to the error that is stored with an ended job.
func (r *Refusal) JobError() *JobError { return &JobError{Code: r.Code.Name, Message: r.Message} }
