// Package provider makes one call to one provider, and classifies the result.
package provider

import (
	"context"
	"time"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/responses"
)

// Call is one attempt at a request that wire.Inspect has accepted.
type Call struct {
	Endpoint wire.Endpoint
	// Model is the target's name for the model. Body is the caller's original, and is never changed.
	Model  string
	Body   []byte
	Stream bool
	// Tenant keeps what is learned from a cloud's refusals to the caller who drew them.
	Tenant string
	// Query is the caller's query string, without the question mark.
	Query string
	// Header holds the caller's forwarded headers and traceparent, by lower-case name.
	Header map[string]string
	// Drop and Set are the target's settings of those names.
	Drop []string
	Set  string
	// Flex is set if the target is on the flex tier, for which Set asks.
	Flex bool
	// BesideRelease, if set, reports whether a worker of the first release is live.
	BesideRelease func() bool
	// InputEstimate stands in for the input count if the provider reports none.
	InputEstimate int
	// OnHeaders, if set, is called as soon as any reply's headers arrive.
	OnHeaders func(wire.RateLimits)
	// OnStored, if set, gets the ids of a response that the provider stores, before the result or the sink has them.
	// An error from it aborts the call.
	OnStored func([]responses.ID) error
	// Reserve, if set, is called before that many bytes of a whole reply are read. It may wait, and may fail only
	// once its context has ended.
	Reserve func(ctx context.Context, bytes int64) error
	// OnBodyDropped, if set, lets a long call drop Body and its copies once they are sent. It is called then, on
	// any goroutine, and never after Do has returned.
	OnBodyDropped func()

	// sent takes the place of Body during a try that may drop it.
	sent *sentBody
	// cloud is set for a call to Azure, Vertex AI or Bedrock.
	cloud *cloudCall
}

// Sink takes a streamed answer. An error from it aborts the call.
type Sink interface {
	// Start is called once, just before the first Events. A call that fails before Start can be retried.
	Start(header map[string]string) error
	// Events takes whole events in the caller's format. It may block, and must not keep the slice.
	Events(sse []byte) error
}

// Kind is how a call ended.
type Kind int

const (
	// Answered means a complete answer.
	Answered Kind = iota
	// Rejected means that the error is the request's own, so another try would end the same way.
	Rejected
	// Throttled means that the provider asks for a wait.
	Throttled
	// Faulted means that the provider failed before the sink got anything.
	Faulted
	// Barred means that the account or the model cannot be used until someone acts: a bad key, no credit, no such model.
	Barred
	// Cut means that a stream broke after Start. The sink has not been sent an error event.
	Cut
	// Aborted means that the context ended or the sink failed.
	Aborted
)

func (v Kind) String() string {
	return [...]string{"answered", "rejected", "throttled", "faulted", "barred", "cut", "aborted"}[v]
}

// Scope is what a failure concerns, from the narrowest to the widest.
type Scope int

const (
	// RequestScope is this request alone. It goes with Rejected, with a Cut that the request caused, and
	// with a wait for memory that timed out.
	RequestScope Scope = iota
	// EndpointScope is one model on one tier. With Throttled, only the model's flex jobs need to wait.
	EndpointScope
	// AccountScope is every model of the provider. With Throttled, the whole quota needs to wait.
	AccountScope
)

func (s Scope) String() string { return [...]string{"request", "endpoint", "account"}[s] }

// The codes of a Result. A request that cannot be translated has wire.CodeUntranslatable.
const (
	CodeRejected    = "provider_rejected"
	CodeRateLimited = "provider_rate_limited"
	CodeError       = "provider_error"
	CodeTimeout     = "provider_timeout"
	CodeUnreachable = "provider_unreachable"
	CodeBadReply    = "provider_bad_reply"
	CodeAuth        = "provider_auth"
	CodeNoCredit    = "provider_no_credit"
	CodeNoModel     = "provider_no_model"
	CodeInterrupted = "stream_interrupted"
	CodeTooLarge    = "answer_too_large"
)

// Result describes how a call ended.
type Result struct {
	Kind  Kind
	Scope Scope
	// Ambiguous marks a Throttled that means a lack of credit if it lasts.
	Ambiguous bool
	// Cause is config.ContextLength or config.ContentFilter, if a Rejected is for that reason.
	Cause string
	// Status is the provider's, or 0 if none came. A failure within a 2xx or 3xx reply has a fitting
	// error status instead.
	Status int
	// Header holds the reply's headers that are worth relaying, by lower-case name.
	Header map[string]string
	// Body is the whole answer or the provider's error, in the caller's format. It is nil when there
	// is none fit to relay, and for a stream that started.
	Body []byte
	// Code and Message are set unless Answered. They hold no secret, URL, prompt or provider's text.
	Code, Message string
	// RetryAfter is the wait that the provider asked for, or 0.
	RetryAfter time.Duration
	// Usage is estimated if the provider reported none and the call was Answered, Cut or Aborted.
	Usage wire.Usage
	// ResponseChars counts the characters of a whole answer's body, or of a stream's text.
	ResponseChars int64
}
