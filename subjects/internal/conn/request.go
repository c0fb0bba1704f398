package conn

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

// The errors of requests. Package subjects exports and explains them.
var (
	ErrNotFound    = errors.New("not found")
	ErrConflict    = errors.New("another writer came first")
	ErrFull        = errors.New("storage is full")
	ErrNoRoom      = errors.New("the server has no room")
	ErrUnavailable = errors.New("NATS is unavailable")
)

const (
	// TryTimeout bounds one attempt at a request.
	TryTimeout = 2 * time.Second
	// ElectionTimeout is longer than the election of a new stream leader, which takes 5 to 7 seconds.
	ElectionTimeout = 15 * time.Second
	// reconnectTimeout is longer than the switch to another server. After it, NATS counts as down.
	reconnectTimeout = time.Second
)

// APIError is the error in a reply of the JetStream API.
type APIError struct {
	Error *jetstream.APIError `json:"error"`
}

// The server's codes for which nats.go has no name.
const (
	codeAccountResourcesExceeded = 10002
	codeNoSuitablePeers          = 10005
	codeClusterUnavailable       = 10008
	codeInsufficientResources    = 10023
	codeSequenceNotFound         = 10043
	CodeStorageExceeded          = 10047
	codeDeleteFailed             = 10057
	codeStoreFailed              = 10077
	codeStreamOffline            = 10118
	codeDuplicateInProcess       = 10158
	codeTooManyRequests          = 10167
)

// Err returns the reply's error as one of this package's, where one fits.
func (r *APIError) Err() error {
	if r.Error == nil {
		return nil
	}
	if strings.Contains(r.Error.Description, "no space left") || strings.Contains(r.Error.Description, "quota exceeded") {
		return fmt.Errorf("%w: %w: %s", ErrFull, ErrNoRoom, r.Error.Description)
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
	case codeAccountResourcesExceeded, codeInsufficientResources, CodeStorageExceeded:
		return fmt.Errorf("%w: %w: %s", ErrFull, ErrNoRoom, r.Error.Description)
	case codeStoreFailed:
		return fmt.Errorf("%w: %s", ErrFull, r.Error.Description)
	case codeClusterUnavailable, codeStreamOffline, codeDuplicateInProcess, codeTooManyRequests:
		return fmt.Errorf("%w: %s", ErrUnavailable, r.Error.Description)
	}
	return r.Error
}

// Request sends msg and passes the reply to read. It retries while there is no reply or read returns
// ErrUnavailable, so msg must be safe to repeat.
func (c *Conn) Request(ctx context.Context, msg *nats.Msg, read func(*nats.Msg) error) error {
	start := time.Now()
	if len(msg.Data) <= bulkBytes {
		return c.request(ctx, start, msg, read)
	}
	return c.InBulk(ctx, func() error { return c.request(ctx, start, msg, read) })
}

// request counts its time from start, so that those who waited for a turn do not each sit out an outage.
func (c *Conn) request(ctx context.Context, start time.Time, msg *nats.Msg, read func(*nats.Msg) error) error {
	for wait := 5 * time.Millisecond; ; wait = min(2*wait, 250*time.Millisecond) {
		try, cancel := context.WithTimeout(ctx, TryTimeout)
		reply, err := c.Out.RequestMsgWithContext(try, msg)
		cancel()
		if err == nil {
			err = read(reply)
			if !errors.Is(err, ErrUnavailable) {
				return err
			}
		}
		if errors.Is(err, nats.ErrMaxPayload) {
			return err
		}
		c.Unanswered.Store(true)
		timeout := ElectionTimeout
		if !c.Out.IsConnected() {
			timeout = reconnectTimeout
		}
		if time.Since(start) > timeout || c.Out.IsClosed() || c.NoRoom.Load() || !async.Sleep(ctx, wait) {
			return c.Unavailable(err)
		}
	}
}

// AwaitPeers repeats create while the cluster has too few servers for the new stream. Its leader counts a server only
// once that has reported, which can be ten seconds after it started. A refused request has made nothing.
func AwaitPeers(ctx context.Context, create func() error) error {
	tooFew := &jetstream.APIError{ErrorCode: codeNoSuitablePeers}
	for start := time.Now(); ; {
		err := create()
		if !errors.Is(err, tooFew) || time.Since(start) > ElectionTimeout || !async.Sleep(ctx, 250*time.Millisecond) {
			return err
		}
	}
}

// Unavailable is the error of a request that got no reply. It names a full disk if that is the cause.
func (c *Conn) Unavailable(err error) error {
	c.Unanswered.Store(true)
	if c.NoRoom.Load() {
		return fmt.Errorf("%w: %w: %w", ErrUnavailable, ErrNoRoom, err)
	}
	return fmt.Errorf("%w: %w", ErrUnavailable, err)
}

// CallAPI sends a request to the JetStream API and decodes the reply.
func (c *Conn) CallAPI(ctx context.Context, operation string, request any, reply APIReply) error {
	msg := &nats.Msg{Subject: jetstream.DefaultAPIPrefix + operation}
	if request != nil { // the server refuses "null" where it expects no body
		var err error
		msg.Data, err = json.Marshal(request)
		if err != nil {
			return err
		}
	}
	return c.Request(ctx, msg, ReplyInto(reply))
}

// APIReply is a struct that embeds APIError.
type APIReply interface{ takeError() error }

// takeError clears the error too, since the same struct receives the reply to a retry.
func (r *APIError) takeError() error {
	err := r.Err()
	r.Error = nil
	return err
}

// ReplyInto returns a reader for Request that decodes into reply.
func ReplyInto(reply APIReply) func(*nats.Msg) error {
	return func(msg *nats.Msg) error {
		if err := json.Unmarshal(msg.Data, reply); err != nil {
			return fmt.Errorf("%w: unreadable reply", ErrUnavailable)
		}
		return reply.takeError()
	}
}
