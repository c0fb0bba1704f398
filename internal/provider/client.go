package provider

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/prices"
	"github.com/sluice-llm/sluice/internal/provider/signin"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/socket"
)

// Client calls one provider. It is safe for concurrent use.
type Client struct {
	name    string
	address address
	account *account
	// source is nil unless the account signs in with a cloud's credentials.
	source  *signin.Source
	lessons lessons
	// target is what all its calls have in common.
	target   wire.Target
	timeouts config.Timeouts
	maxBody  int64
	// The transport is used without an http.Client, so that no redirect takes the key elsewhere.
	transport *http.Transport
	// noStreamOptions is set once the server has shown that it refuses that field.
	noStreamOptions atomic.Bool
}

// New returns a client for the provider. A time-out of zero sets no bound.
func New(name string, p config.Provider, t config.Timeouts, maxBody int64) (*Client, error) {
	address, err := newAddress(p)
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", name, err)
	}
	account, err := newAccount(p, address)
	if err != nil {
		return nil, fmt.Errorf("provider %s: %w", name, err)
	}
	target := wire.Target{Server: wire.ServerOf(p), Quirks: address.quirks(name)}
	return &Client{
		name: name, address: address, account: account, source: newSource(p.Auth, &address, t.Connect),
		target: target, timeouts: t, maxBody: maxBody, transport: newTransport(t),
	}, nil
}

func newTransport(t config.Timeouts) *http.Transport {
	dialer := net.Dialer{Timeout: t.Connect}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		conn, err := dialer.DialContext(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return socket.Quiet(conn), nil
	}
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         dial,
		TLSHandshakeTimeout: t.Connect,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 4096,
		IdleConnTimeout:     90 * time.Second,
		HTTP2: &http.HTTP2Config{
			// Many calls share a connection, so a dead one must be found sooner than they time out.
			SendPingTimeout: 30 * time.Second,
			// This is how far a provider may run ahead of a slow reader.
			MaxReceiveBufferPerStream: 1 << 20,
		},
	}
}

// Close closes the idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Do makes the call. The sink is used only if call.Stream is set.
func (c *Client) Do(ctx context.Context, call Call, sink Sink) Result {
	target := c.target
	if call.Endpoint.Counts() && (!target.Takes(call.Endpoint) || c.address.invokes()) {
		return countLocally(call)
	}
	target.Model, target.Drop, target.Set = call.Model, call.Drop, call.Set
	target.NoStreamOptions, target.BesideRelease = c.noStreamOptions.Load(), call.BesideRelease
	result, askedUsage := c.tryCloud(ctx, target, &call, sink)
	if askedUsage && call.Body != nil && result.Kind == Rejected && bytes.Contains(result.Body, []byte("stream_options")) {
		// Sluice added stream_options itself, so retry without it rather than fail the caller's request.
		target.NoStreamOptions = true
		result, _ = c.tryCloud(ctx, target, &call, sink)
		if result.Kind == Answered {
			c.noStreamOptions.Store(true)
		}
	}
	if plain, refused := withoutReasoning(target, &result); refused && call.Body != nil {
		result, _ = c.tryCloud(ctx, plain, &call, sink)
	}
	billed := result.Kind == Answered || result.Kind == Cut || result.Kind == Aborted
	if billed && result.Usage.Input == 0 && !call.Endpoint.Counts() {
		result.Usage.Input = int64(max(1, call.InputEstimate))
	}
	return result
}

func (c *Client) try(ctx context.Context, target wire.Target, call *Call, sink Sink) (result Result, askedUsage bool) {
	exchange, err := wire.Prepare(target, call.Endpoint, call.Body, call.Stream)
	if err != nil {
		return refused(call.Endpoint, err), false
	}
	location, err := c.address.locate(&exchange, *call)
	if err != nil {
		return refused(call.Endpoint, err), false
	}
	pinned := exchange.AskedUsage
	if call.cloud != nil {
		c.fitToCloud(&exchange, call)
		pinned = pinned || call.cloud.toClaude && !call.cloud.proven
	}
	if call.OnBodyDropped != nil {
		call.sent = &sentBody{original: call.Body, sent: exchange.Body, pinned: pinned, onDropped: call.OnBodyDropped}
		call.Body, exchange.Body = nil, nil
		defer func() { call.Body = call.sent.close() }()
	}
	a := attempt{Client: c, call: *call, exchange: exchange, watchdog: c.watchdogFor(ctx, call)}
	defer a.watchdog.stop()
	result = a.run(location, sink)
	if result.Usage.Tier == "" && a.reply != nil { // Gemini names the tier in a header
		result.Usage.Tier = prices.TierNamed(a.reply.Header.Get("X-Gemini-Service-Tier"))
	}
	return result, exchange.AskedUsage
}

// refused is the result for a request that was refused before it was sent.
func refused(e wire.Endpoint, err error) Result {
	cause, ok := errors.AsType[*wire.RequestError](err)
	if !ok {
		cause = &wire.RequestError{Code: wire.CodeInvalidRequest, Message: err.Error()}
	}
	return Result{
		Kind: Rejected, Status: http.StatusBadRequest, Header: map[string]string{"content-type": contentJSON},
		Body: wire.ErrorBody(e, http.StatusBadRequest, cause.Code, cause.Message, cause.Param),
		Code: cause.Code, Message: cause.Message,
	}
}

const (
	contentJSON   = "application/json"
	contentEvents = "text/event-stream"
)

// HeaderDropped is the key in a Result's Header that names what the provider was not sent.
const HeaderDropped = "x-sluice-dropped"

var relayedHeaders = func() map[string]string {
	byCanonicalName := map[string]string{}
	for _, name := range []string{
		"x-request-id", "request-id", "apim-request-id", "x-ms-region", "x-amzn-requestid",
		"openai-processing-ms", "openai-version", "openai-model",
	} {
		byCanonicalName[http.CanonicalHeaderKey(name)] = name
	}
	return byCanonicalName
}()

// relayed picks the headers that describe this answer, and none that describe the account.
func (a *attempt) relayed(contentType string) map[string]string {
	header := make(map[string]string, 4)
	if dropped := a.exchange.Dropped; len(dropped) > 0 {
		header[HeaderDropped] = strings.Join(dropped, ",")
	}
	for canonical, values := range a.reply.Header {
		if name, ok := relayedHeaders[canonical]; ok && len(values[0]) <= 256 {
			header[name] = values[0]
		}
	}
	if contentType != "" {
		header["content-type"] = contentType
	}
	return header
}

func hasControl(value string) bool {
	return strings.ContainsFunc(value, func(r rune) bool { return r < ' ' && r != '\t' || r == 0x7f })
}
