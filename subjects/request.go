package subjects

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	json "github.com/goccy/go-json"
	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/sluice-llm/sluice/internal/async"
)

const (
	tryTimeout = 2 * time.Second
	// electionPatience outlasts the choice of a new stream leader, which takes 5 to 7 seconds.
	electionPatience = 15 * time.Second
	// reconnectPatience outlasts the move to another server. Past it, NATS is taken to be down.
	reconnectPatience = time.Second
)

// apiError is the error in a reply of the JetStream API.
type apiError struct {
	Error *jetstream.APIError `json:"error"`
}

// The server's codes for which nats.go has no name.
const (
	codeAccountResourcesExceeded = 10002
	codeClusterUnavailable       = 10008
	codeInsufficientResources    = 10023
	codeSequenceNotFound         = 10043
	codeStorageExceeded          = 10047
	codeDeleteFailed             = 10057
	codeStoreFailed              = 10077
	codeStreamOffline            = 10118
	codeDuplicateInProcess       = 10158
	codeTooManyRequests          = 10167
)

func (r *apiError) err() error {
	if r.Error == nil {
		return nil
	}
	switch r.Error.ErrorCode {
	case jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant:
		return ErrConflict
	case jetstream.JSErrCodeMessageNotFound, codeSequenceNotFound:
		return ErrNotFound
	case codeDeleteFailed:
		if strings.Contains(r.Error.Description, "not found") || strings.Contains(r.Error.Description, "no message found") ||
			strings.Contains(r.Error.Description, "EOF") {
			return ErrNotFound
		}
	case codeAccountResourcesExceeded, codeInsufficientResources, codeStorageExceeded, codeStoreFailed:
		return fmt.Errorf("%w: %s", ErrFull, r.Error.Description)
	case codeClusterUnavailable, codeStreamOffline, codeDuplicateInProcess, codeTooManyRequests:
		return fmt.Errorf("%w: %s", ErrUnavailable, r.Error.Description)
	}
	return r.Error
}

// request sends msg until a reply comes that read does not call ErrUnavailable. Every write that
// goes through it is safe to repeat.
func (b *Bus) request(ctx context.Context, msg *nats.Msg, read func(*nats.Msg) error) error {
	start := time.Now()
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, tryTimeout)
		reply, err := b.out.RequestMsgWithContext(try, msg)
		cancel()
		if err == nil {
			if err = read(reply); !errors.Is(err, ErrUnavailable) {
				return err
			}
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		patience := electionPatience
		if !b.out.IsConnected() {
			patience = reconnectPatience
		}
		if time.Since(start) > patience || b.out.IsClosed() || !async.Sleep(ctx, wait) {
			return fmt.Errorf("%w: %w", ErrUnavailable, err)
		}
	}
}

// callAPI sends a request to the JetStream API and decodes the reply.
func (b *Bus) callAPI(ctx context.Context, operation string, request any, reply apiReply) error {
	msg := &nats.Msg{Subject: jetstream.DefaultAPIPrefix + operation}
	if request != nil { // the server refuses "null" where it expects no body
		var err error
		if msg.Data, err = json.Marshal(request); err != nil {
			return err
		}
	}
	return b.request(ctx, msg, replyInto(reply))
}

// apiReply is a struct that embeds apiError.
type apiReply interface{ takeError() error }

// takeError clears the error too, since the same struct receives the reply to a retry.
func (r *apiError) takeError() error {
	err := r.err()
	r.Error = nil
	return err
}

func replyInto(reply apiReply) func(*nats.Msg) error {
	return func(msg *nats.Msg) error {
		if err := json.Unmarshal(msg.Data, reply); err != nil {
			return fmt.Errorf("%w: unreadable reply", ErrUnavailable)
		}
		return reply.takeError()
	}
}
