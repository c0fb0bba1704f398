// Package simulator is a model provider without a model. It speaks OpenAI's and Anthropic's APIs,
// enforces rate limits as they do, and fails on request. Its answers say that they are simulated.
package simulator

import (
	"cmp"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/http"
	"sync"
	"time"
)

// Model is the name in the model list. Calls may name any model.
const Model = "simulated"

// DefaultAnswerTokens is the length of an answer unless Options says otherwise.
const DefaultAnswerTokens = 16

// Options say how the provider behaves. With none it answers at once and refuses nothing.
type Options struct {
	// Latency is the wait before an answer's first byte, and Interval that between a stream's tokens.
	Latency, Interval time.Duration
	// AnswerTokens is the length of an answer that max_tokens does not cut short.
	AnswerTokens int
	// Timestamps makes each token after the echo the Unix nanosecond at which it was written.
	Timestamps bool

	// RPM and TPM are token buckets. A call is charged its prompt plus max_tokens, with no refund.
	RPM, TPM float64
	// Burst is how much unused allowance a bucket saves up. Default 1s.
	Burst       time.Duration
	Concurrency int
	// RateLimitHeaders announces RPM and TPM on every reply, in the form of the route's API.
	RateLimitHeaders bool

	// FailShare of the accepted calls get a 500, CutShare lose their connection in mid-answer,
	// and HangShare get nothing until the caller leaves. Seed decides which.
	FailShare, CutShare, HangShare float64
	Seed                           uint64

	// StoreResponses makes the server remember the ids of its responses and their items, unless store is false. It
	// then rejects a request that names any other.
	StoreResponses bool

	// Batch says how the batch APIs behave.
	Batch BatchOptions

	// Key, if set, is the only API key accepted.
	Key string
	// Observer hears of each accepted or refused call, in order. It runs under the server's lock,
	// so it must be quick and must not call Stats.
	Observer func(Call)
}

// Call is one accepted or refused call.
type Call struct {
	Request
	At time.Time
	// Tokens is what the call was charged, or would have been.
	Tokens  int
	Refused bool
}

// Stats count the calls that were checked against the limits. GET /stats returns them.
type Stats struct {
	Calls    int `json:"calls"`
	Accepted int `json:"accepted"`
	// Refused calls got a 429. Faults are accepted calls that were made to fail.
	Refused int `json:"refused"`
	Faults  int `json:"faults"`

	InputTokens   int `json:"input_tokens"`
	OutputTokens  int `json:"output_tokens"`
	ChargedTokens int `json:"charged_tokens"`

	Running         int       `json:"running"`
	PeakConcurrency int       `json:"peak_concurrency"`
	FirstAccepted   time.Time `json:"first_accepted,omitzero"`
	LastAccepted    time.Time `json:"last_accepted,omitzero"`

	// Batch is apart: lines are in none of the counts above.
	Batch BatchStats `json:"batch"`
}

// Server is one simulated account: all of its models share the limits.
type Server struct {
	options Options
	stored  storedAnswers
	store   batchStore

	mu               sync.Mutex
	requests, tokens bucket
	chance           *rand.Rand
	stats            Stats
}

// New returns a provider whose buckets are full.
func New(options Options) *Server {
	options.AnswerTokens = cmp.Or(options.AnswerTokens, DefaultAnswerTokens)
	options.Burst = cmp.Or(options.Burst, time.Second)
	now := time.Now()
	return &Server{
		options:  options,
		requests: newBucket(options.RPM, options.Burst, now),
		tokens:   newBucket(options.TPM, options.Burst, now),
		chance:   rand.New(rand.NewPCG(options.Seed, 0)),
	}
}

// Stats returns the counts so far.
func (s *Server) Stats() Stats {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.stats
}

// Serve answers on the listener until ctx ends, and then drops the calls under way.
func (s *Server) Serve(ctx context.Context, listener net.Listener) error {
	server := &http.Server{Handler: s}
	defer context.AfterFunc(ctx, func() { server.Close() })()
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}
