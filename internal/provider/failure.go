package provider

import (
	"bytes"
	"fmt"
	"net/http"
	"regexp"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// result is the result for a failure of that class. The details follow the class's meaning in the message.
func (a *attempt) result(c class, status int, details string) Result {
	result := Result{Kind: c.kind, Scope: c.scope, Status: status, Code: c.code, Message: a.message("%s%s", c.meaning, details)}
	if a.reply != nil {
		result.Header = a.relayed("")
	}
	return result
}

// failure is the result for a provider's error.
func (a *attempt) failure(status int, body []byte, reshape bool) Result {
	usual, fromCloud := a.cloudError(status, body)
	detail := wire.ReadError(usual)
	reply := newErrorReply(status, detail, a.address.cloud, &a.call)
	class := classify(reply)
	result := a.result(class, status, fmt.Sprintf(" (status %d)", status))
	result.Body, result.Ambiguous = a.relayable(status, usual, reshape), class == ambiguous
	if result.Kind == Rejected {
		result.Cause = causeOf(reply)
		a.explain(&result, fromCloud)
	} else {
		result.RetryAfter = retryAfter(a.reply.Header, body, detail.Message, result.Kind == Throttled, time.Now())
	}
	if result.Body != nil {
		result.Header = a.relayed(contentJSON)
	}
	return result
}

// aboutOneThing matches a 404 that is not for the route itself.
var aboutOneThing = regexp.MustCompile(`(?i)\bid\b|_id\b|\b(model|file|item|conversation|previous|store|prompt)\b`)

// explain rewords the rejections that the caller could not act on as they are.
func (a *attempt) explain(result *Result, fromCloud bool) {
	e := a.call.Endpoint
	noRoute := a.exchange.Endpoint == wire.Responses && result.Status == http.StatusNotFound
	tooLong := (a.exchange.Translated() || fromCloud) && result.Cause == config.ContextLength
	if !noRoute && !tooLong {
		return
	}
	said := wire.ReadError(result.Body) // it is redacted already
	switch {
	case noRoute && said.Param == "" && !aboutOneThing.MatchString(said.Message):
		result.Message = a.message("has no Responses route (status 404). Give it dialects: [chat], or pass --dialects chat, and Sluice translates")
		result.Body = wire.ErrorBody(e, result.Status, CodeRejected, result.Message, "")
	case tooLong:
		// Claude Code shortens its conversation on these words, and Codex on this code.
		const words = "prompt is too long"
		if e == wire.Messages && !strings.HasPrefix(said.Message, words) {
			said.Message = words + ": " + said.Message
		}
		result.Body = wire.ErrorBody(e, result.Status, "context_length_exceeded", said.Message, said.Param)
	}
}

// relayable returns an error's body as valid JSON without secrets, or nil.
func (a *attempt) relayable(status int, body []byte, reshape bool) []byte {
	switch {
	case rawjson.Valid(body) && reshape:
		body = wire.ReshapeError(a.call.Endpoint, status, body)
	case rawjson.Valid(body):
	case status < 500 && isPlainMessage(body):
		body = wire.ErrorBody(a.call.Endpoint, status, CodeRejected, string(bytes.TrimSpace(body)), "")
	default:
		return nil
	}
	body = a.account.redact(body, a.secrets()...)
	if !rawjson.Valid(body) {
		return nil
	}
	return body
}

// isPlainMessage accepts short text such as "404 page not found", but not HTML or broken JSON.
func isPlainMessage(body []byte) bool {
	body = bytes.TrimSpace(body)
	return len(body) > 0 && len(body) <= 1024 && utf8.Valid(body) && !bytes.ContainsAny(body, "<{\x00")
}
