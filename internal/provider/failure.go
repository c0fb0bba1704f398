package provider

import (
	"bytes"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/sluice-llm/sluice/internal/provider/wire"
	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

const statusFlexTierFull = 498

// failure is the result for a provider's error.
func (a *attempt) failure(status int, body []byte, reshape bool) Result {
	result := Result{Status: status, Body: a.relayable(status, body, reshape)}
	detail := wire.ReadError(body)
	var what string
	switch {
	case isOutOfCredit(status, detail):
		result.Kind, result.Code, what = Barred, CodeNoCredit, "says that the account has no credit or quota left"
	case isBadCredential(status, detail):
		result.Kind, result.Code, what = Barred, CodeAuth, "did not accept Sluice's credentials"
	case status == http.StatusTooManyRequests && neverFits.MatchString(detail.Message):
		result.Kind, result.Code, what = Rejected, CodeRejected, "says that the request is larger than its rate limit"
	case status == http.StatusTooManyRequests || status == statusFlexTierFull:
		result.Kind, result.Code, what = Throttled, CodeRateLimited, "asks for fewer calls"
	case status >= 500 || status == http.StatusRequestTimeout || status == http.StatusConflict:
		result.Kind, result.Code, what = Faulted, CodeError, "failed"
	default:
		result.Kind, result.Code, what = Rejected, CodeRejected, "refused the request"
	}
	result.Message = a.message("%s (status %d)", what, status)
	if result.Kind != Rejected {
		result.RetryAfter = retryAfter(a.reply.Header, body, detail.Message, result.Kind == Throttled, time.Now())
	}
	if result.Body != nil {
		result.Header = relayed(a.reply.Header, contentJSON)
	} else {
		result.Header = relayed(a.reply.Header, "")
	}
	return result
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
	body = a.account.redact(body, a.key)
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

// Messages are matched from their start, since further on they may quote the caller.
var (
	// Azure asks for a whole day's wait when a deployment's limit is below the request's size.
	neverFits    = regexp.MustCompile(`^Request too large for|^(Requests to|Your requests to) .* retry after 86400 seconds`)
	outOfCredit  = regexp.MustCompile(`^(You have reached your specified|Your credit balance is too low)`)
	noQuotaAtAll = regexp.MustCompile(`(?s)^You exceeded your current quota.*limit: 0(,|\s|$)`)
	badKey       = regexp.MustCompile(`(?i)^(API key (not valid|expired)|Please pass a valid API key|(Invalid|Incorrect) (x-)?API[ -]key|Your API key was reported)`)

	creditCodes = []string{
		"insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded",
		"project_spend_limit_exceeded", "organization_usage_limit_exceeded", "blocked_api_access",
		"enforced_spend_limit_reached", "contract_spend_limit_reached", "billing_error",
	}
	credentialCodes = []string{
		"invalid_api_key", "authentication_error", "account_deactivated", "unsupported_country_region_territory",
	}
)

func isOutOfCredit(status int, e wire.ProviderError) bool {
	return status == http.StatusPaymentRequired || hasCode(e, creditCodes) ||
		status == http.StatusBadRequest && messageMatches(e, outOfCredit) ||
		status == http.StatusTooManyRequests && messageMatches(e, noQuotaAtAll)
}

// isBadCredential does not count a bare 403. Moderation and firewalls answer 403 to a single prompt, and that must
// not stop everybody's calls.
func isBadCredential(status int, e wire.ProviderError) bool {
	return status == http.StatusUnauthorized || status < 500 && (hasCode(e, credentialCodes) || messageMatches(e, badKey))
}

func hasCode(e wire.ProviderError, codes []string) bool {
	return slices.Contains(codes, e.Code) || slices.Contains(codes, e.Type)
}

// messageMatches ignores Anthropic's error for an unknown field, which starts with text that the caller chose.
func messageMatches(e wire.ProviderError, pattern *regexp.Regexp) bool {
	return pattern.MatchString(e.Message) && !strings.Contains(e.Message, "Extra inputs are not permitted")
}
