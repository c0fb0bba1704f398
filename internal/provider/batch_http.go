package provider

import (
	"context"
	"io"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"time"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/memory"
)

const (
	// maxBatchReply bounds a reply that describes batches or files.
	maxBatchReply = 16 << 20
	// slowestUpload is the rate, in bytes a second, below which an upload is given up.
	slowestUpload = 256 << 10
)

// batchCall is one request to a batch API. step completes the sentence "Provider NAME refused to ...".
type batchCall struct {
	step, method, path string
	query              url.Values
	body               io.Reader
	size               int64
	contentType        string
}

// open makes the request, and returns the body of its reply, which must be closed. The transport never repeats
// a request that has a body, since it cannot read that again.
func (b *Batches) open(ctx context.Context, call batchCall) (*batchReply, error) {
	patience := b.patience + time.Duration(call.size/slowestUpload)*time.Second
	a := &attempt{Client: b.client, watchdog: startWatchdog(ctx, config.Timeouts{FirstByte: patience, Silence: b.patience})}
	request := http.Request{
		Method: call.method, URL: b.client.address.at(call.path, call.query.Encode()), ContentLength: call.size,
		Header: http.Header{"User-Agent": userAgent},
	}
	if call.body != nil {
		request.Body = io.NopCloser(call.body)
		request.Header.Set("Content-Type", call.contentType)
	}
	b.client.account.sign(request.Header)
	request.Host = request.Header.Get("Host")
	if err := a.signIn(&request); err != nil {
		defer a.watchdog.stop()
		return nil, &BatchError{Fault: BatchBusy, Message: a.unreachable(err).Message}
	}
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { a.connected.Store(true) }}
	response, err := b.client.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(a.watchdog.ctx, trace))) //nolint:bodyclose // with the reply
	if err != nil {
		defer a.watchdog.stop()
		if a.connected.Load() {
			return nil, b.noReply(call.step)
		}
		return nil, &BatchError{Fault: BatchBusy, Message: a.unreachable(err).Message}
	}
	a.watchdog.body, a.watchdog.maxRead = response.Body, int64(forever)
	reply := &batchReply{a.watchdog, response}
	if response.StatusCode >= http.StatusOK && response.StatusCode < http.StatusMultipleChoices {
		return reply, nil
	}
	defer reply.Close()
	body, _ := reply.all() // if this fails, the status is enough
	return nil, b.refusal(call.step, response, body)
}

func (b *Batches) noReply(step string) *BatchError {
	return &BatchError{Fault: BatchUnsure, Message: b.client.message("gave no whole reply when it was asked to %s", step)}
}

// ask makes a request whose reply is a JSON object.
func (b *Batches) ask(ctx context.Context, call batchCall) (gjson.Result, error) {
	reply, err := b.open(ctx, call)
	if err != nil {
		return gjson.Result{}, err
	}
	defer reply.Close()
	body, err := reply.all()
	if err != nil || !gjson.ValidBytes(body) {
		return gjson.Result{}, b.noReply(call.step)
	}
	return gjson.ParseBytes(body), nil
}

type batchReply struct {
	*watchdog
	response *http.Response
}

func (r *batchReply) all() ([]byte, error) {
	return memory.ReadAll(r, r.response.ContentLength, maxBatchReply, func(int64) error { return nil })
}

func (r *batchReply) Close() {
	r.response.Body.Close()
	r.stop()
}
