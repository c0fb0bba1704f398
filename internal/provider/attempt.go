package provider

import (
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"sync/atomic"
	"time"
	"unicode/utf8"

	"github.com/sluice-llm/sluice/internal/memory"
	"github.com/sluice-llm/sluice/internal/provider/signin"
	"github.com/sluice-llm/sluice/internal/provider/wire"
)

// errorBodyTime bounds the wait for an error's body. It is short, since the status is enough to act on.
const errorBodyTime = 5 * time.Second

// attempt is one HTTP request and its reply.
type attempt struct {
	*Client
	call     Call
	exchange wire.Exchange
	watchdog *watchdog
	key      string
	// credential is the cloud's, once the request is signed with it.
	credential *signin.Credential
	reply      *http.Response
	// connected tells a failure to reach the provider from a failure to answer.
	connected atomic.Bool
}

func (a *attempt) run(location *url.URL, sink Sink) Result {
	if err := a.send(http.MethodPost, location); err != nil {
		return a.unreachable(err)
	}
	defer a.reply.Body.Close()
	if a.call.sent != nil && a.reply.StatusCode < http.StatusMultipleChoices {
		a.call.sent.accepted()
	}
	if a.call.OnHeaders != nil {
		pausedAt := a.watchdog.pause()
		a.call.OnHeaders(wire.ReadRateLimits(location.Hostname(), a.reply.Header))
		a.watchdog.resume(pausedAt)
	}
	switch status := a.reply.StatusCode; {
	case status >= http.StatusBadRequest:
		a.watchdog.finishWithin(errorBodyTime)
		body, _ := a.readAll(nil) // if this fails, the status is enough
		if a.watchdog.parent.Err() != nil {
			return aborted()
		}
		return a.failure(status, body, a.exchange.Translated())
	case status < http.StatusOK || status >= http.StatusMultipleChoices:
		return a.result(badReply, http.StatusBadGateway, fmt.Sprintf(": status %d. Redirects are not followed; check its base_url", status))
	case a.call.Stream:
		return a.stream(sink)
	}
	return a.whole()
}

var (
	jsonValue, userAgent = []string{contentJSON}, []string{"sluice"}
	// Streams ask for no compression, since a compressor holds events back until it has filled a block.
	streamAccept, streamEncoding = []string{contentEvents + ", " + contentJSON}, []string{"identity"}
)

func (a *attempt) send(method string, location *url.URL) (err error) {
	header := http.Header{"Accept": jsonValue, "User-Agent": userAgent}
	if a.call.Stream {
		header["Accept"], header["Accept-Encoding"] = streamAccept, streamEncoding
	}
	for name, value := range a.call.Header {
		tracing := name == "traceparent" || name == "tracestate"
		if (tracing || wire.Forwarded(name) && !a.exchange.Translated()) && !hasControl(value) {
			header.Set(name, value)
		}
	}
	request := http.Request{Method: method, URL: location, Header: header}
	trace := &httptrace.ClientTrace{
		GetConn: func(string) { a.connected.Store(false) }, // the transport tries again if an idle connection was dead
		GotConn: func(httptrace.GotConnInfo) { a.connected.Store(true) },
	}
	if body := a.call.sent; body != nil {
		header["Content-Type"], trace.WroteRequest = jsonValue, body.wrote
		request.Body, request.ContentLength, request.GetBody = io.NopCloser(&sentReader{body: body}), int64(len(body.sent)), body.open
	} else if body := a.exchange.Body; body != nil {
		header["Content-Type"] = jsonValue
		request.GetBody = func() (io.ReadCloser, error) { return io.NopCloser(bytes.NewReader(body)), nil }
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
	}
	a.key = a.account.sign(header)
	if e := a.exchange.Endpoint; (e == wire.Messages || e == wire.CountTokens) && header.Get("Anthropic-Version") == "" {
		header.Set("Anthropic-Version", anthropicVersion) // another API's server may speak Messages too
	}
	request.Host = header.Get("Host")
	a.fitHeaderToCloud(header)
	if err := a.signIn(&request); err != nil {
		return err
	}
	ctx := httptrace.WithClientTrace(a.watchdog.ctx, trace)
	a.reply, err = a.transport.RoundTrip(request.WithContext(ctx)) //nolint:bodyclose // by the caller
	if err == nil {
		a.watchdog.body, a.watchdog.maxRead = a.reply.Body, a.maxBody
	}
	return err
}

// readAll reads the rest of the reply's body, of which start has been read already.
func (a *attempt) readAll(start []byte) ([]byte, error) {
	a.watchdog.maxRead = a.maxBody
	length := a.reply.ContentLength
	if max(length, a.watchdog.read) > a.maxBody {
		return nil, errTooLarge
	}
	var from io.Reader = a.watchdog
	if start != nil { // blank bytes before it may have been dropped, so the length is not known
		from, length = io.MultiReader(bytes.NewReader(start), from), -1
	}
	body, err := memory.ReadAll(from, length, a.maxBody, a.reserve)
	if errors.Is(err, memory.ErrTooLarge) {
		return nil, errTooLarge
	} else if err != nil {
		return nil, err
	}
	return body, nil
}

func (a *attempt) reserve(bytes int64) error {
	if a.call.Reserve == nil {
		return nil
	}
	defer a.watchdog.resumeAllButCall(a.watchdog.pauseAllButCall())
	if a.call.Reserve(a.watchdog.ctx, bytes) != nil {
		return errNoRoom
	}
	return nil
}

func (a *attempt) whole() Result {
	body, err := a.readAll(nil)
	if err != nil {
		return a.readFailed(err)
	}
	body, usage, err := a.exchange.Answer(body)
	if err != nil {
		return a.unusable(err)
	}
	if a.reportStored() != nil {
		result := aborted()
		result.Usage = usage
		return result
	}
	return Result{
		Status: a.reply.StatusCode, Header: a.relayed(contentJSON),
		Body: body, Usage: usage, ResponseChars: int64(utf8.RuneCount(body)),
	}
}

// reportStored passes on the ids that the answer has brought since the last report.
func (a *attempt) reportStored() error {
	ids := a.exchange.Issued.Take()
	if len(ids) == 0 || a.call.OnStored == nil {
		return nil
	}
	return a.call.OnStored(ids)
}

func aborted() Result {
	return Result{Kind: Aborted, Code: CodeInterrupted, Message: "The call was given up before its end."}
}

func (c *Client) message(format string, args ...any) string {
	return "Provider " + c.name + " " + fmt.Sprintf(format, args...) + "."
}

// unreachable is the result for a request that got no reply. It leaves out err's text, which has addresses.
func (a *attempt) unreachable(err error) Result {
	if a.watchdog.parent.Err() != nil {
		return aborted()
	}
	if cause, ok := errors.AsType[*signin.Error](err); ok {
		return a.result(noCredential, 0, ": "+cause.Error())
	}
	switch setting, connected := a.watchdog.expired(), a.connected.Load(); {
	case setting != "" && connected:
		return a.result(answerTimeout, 0, " "+setting)
	case setting != "":
		return a.result(connectTimeout, 0, " "+setting)
	case connected:
		return a.result(brokenOff, 0, " before it answered")
	}
	cause := "the connection broke while it was being set up"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		cause = "its host name did not resolve"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		cause = "its certificate is not trusted"
	} else if _, ok := errors.AsType[tls.RecordHeaderError](err); ok {
		cause = "it does not speak TLS"
	} else if timeout, ok := errors.AsType[net.Error](err); ok && timeout.Timeout() {
		cause = "no connection was made within timeouts.connect"
	} else if op, ok := errors.AsType[*net.OpError](err); ok && (op.Op == "dial" || op.Op == "proxyconnect") {
		cause = "the connection was refused or found no route"
	}
	return a.result(noConnection, 0, ": "+cause)
}

// readFailed is the result for a reply whose body could not be read.
func (a *attempt) readFailed(err error) Result {
	switch setting := a.watchdog.expired(); {
	case a.watchdog.parent.Err() != nil:
		return aborted()
	case errors.Is(err, errTooLarge):
		return a.result(answerTooLarge, http.StatusBadGateway, "")
	case errors.Is(err, errNoRoom): // this says nothing of the provider's health
		result := a.result(readTimeout, http.StatusGatewayTimeout, "")
		result.Scope, result.Message = RequestScope, a.message("answered, but there was no memory for its answer within timeouts.call")
		return result
	case setting != "":
		return a.result(readTimeout, http.StatusGatewayTimeout, " "+setting)
	}
	return a.result(brokenOff, http.StatusBadGateway, " during its answer")
}

// unusable is the result for a 200 whose content package wire refused.
func (a *attempt) unusable(err error) Result {
	if reported, ok := errors.AsType[*wire.InBandError](err); ok {
		return a.failure(wire.ReadError(reported.Body).Status(), reported.Body, a.exchange.Translated() || !reported.IsErrorBody())
	}
	return a.result(badReply, http.StatusBadGateway, ": "+err.Error())
}
