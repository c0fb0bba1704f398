package provider

import (
	"context"
	"net/http"
	"strings"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// Stored reads or deletes a response that the provider has stored. The call's Endpoint is the whole path, and it has no body.
func (c *Client) Stored(ctx context.Context, method string, call Call) Result {
	a := attempt{Client: c, call: call, watchdog: startWatchdog(ctx, c.timeouts)}
	defer a.watchdog.stop()
	if err := a.send(method, c.address.at(strings.TrimPrefix(string(call.Endpoint), "/v1"), call.Query)); err != nil {
		return a.unreachable(err)
	}
	defer a.reply.Body.Close()
	body, err := a.readAll(nil)
	switch status := a.reply.StatusCode; {
	case err != nil:
		return a.readFailed(err)
	case status >= http.StatusBadRequest:
		return a.failure(status, body, false)
	case status == http.StatusNoContent:
		return Result{Status: status, Body: []byte{}}
	case status != http.StatusOK || !rawjson.IsObject(body):
		return a.result(badReply, http.StatusBadGateway, ": it is not a JSON object")
	}
	return Result{Status: http.StatusOK, Body: body}
}

// countLocally answers for a provider that has no route to count tokens.
func countLocally(call Call) Result {
	tokens := call.InputEstimate
	if tokens <= 0 {
		summary, err := wire.Inspect(call.Endpoint, call.Body)
		if err != nil {
			return refused(call.Endpoint, err)
		}
		tokens = summary.InputTokens
	}
	body := wire.TokenCount(call.Endpoint, tokens)
	return Result{Status: http.StatusOK, Header: map[string]string{"content-type": contentJSON}, Body: body, ResponseChars: int64(len(body))}
}
