package wire

import (
	"cmp"
	"fmt"
	"net/http"
	"regexp"
	"strconv"
	"strings"

	"github.com/tidwall/gjson"

	"github.com/sluice-llm/sluice/internal/provider/wire/rawjson"
)

// ProviderError is what a provider's error body says, whichever shape it has.
type ProviderError struct {
	Type, Code, Message, Param string
	// Reason and LimitSource are OpenRouter's. They say which of its budgets refused the call, and why.
	Reason, LimitSource string
	// ErrorType is OpenRouter's name for an error, whichever provider it came from.
	ErrorType string
}

// ReadError reads an error body or event. What it cannot find stays empty.
func ReadError(body []byte) ProviderError {
	if !rawjson.Valid(body) {
		return ProviderError{}
	}
	root := gjson.ParseBytes(body)
	if root.IsArray() { // Gemini wraps its error in a list
		root = root.Get("0")
	}
	detail := root
	for _, path := range [...]string{"error", "response.error", "x_groq.error", "choices.0.error", "detail"} {
		if found := root.Get(path); found.IsObject() || found.Str != "" {
			detail = found
			break
		}
	}
	if detail.Type == gjson.String {
		return ProviderError{Message: cmp.Or(root.Get("message").Str, detail.Str)}
	}
	return ProviderError{
		Type:    detail.Get("type").Str,
		Code:    cmp.Or(detail.Get("details.error_code").Str, detail.Get("code").String()),
		Message: detail.Get("message").Str,
		Param:   detail.Get("param").Str,

		Reason:      detail.Get("metadata.reason").Str,
		LimitSource: detail.Get("metadata.limit_source").Str,
		ErrorType:   cmp.Or(detail.Get("metadata.error_type").Str, detail.Get("error_type").Str, root.Get("error_type").Str),
	}
}

func (p ProviderError) messageOr(status int) string {
	return cmp.Or(p.Message, fmt.Sprintf("The provider answered with status %d.", status))
}

// Status returns the HTTP status that fits an error which arrived inside a 200.
func (p ProviderError) Status() int {
	if status, err := strconv.Atoi(p.Code); err == nil && status >= 400 && status < 600 {
		return status
	}
	if requestsFault.MatchString(p.Code) {
		return http.StatusBadRequest
	}
	return cmp.Or(statusByName[p.Code], statusByName[p.Type], http.StatusBadGateway)
}

// requestsFault matches the codes with which a response fails because of its images or its content.
var requestsFault = regexp.MustCompile(`(^|_)image(_|$)|_policy(_violation)?$|^data_residency_mismatch$`)

var statusByName = map[string]int{
	"invalid_request_error":     http.StatusBadRequest,
	"invalid_prompt":            http.StatusBadRequest,
	"context_length_exceeded":   http.StatusBadRequest,
	"exceed_context_size_error": http.StatusBadRequest,
	"content_filter":            http.StatusBadRequest,
	"authentication_error":      http.StatusUnauthorized,
	"invalid_api_key":           http.StatusUnauthorized,
	"billing_error":             http.StatusPaymentRequired,
	"permission_error":          http.StatusForbidden,
	"not_found_error":           http.StatusNotFound,
	"request_too_large":         http.StatusRequestEntityTooLarge,
	"rate_limit_error":          http.StatusTooManyRequests,
	"rate_limit_exceeded":       http.StatusTooManyRequests,
	"too_many_requests":         http.StatusTooManyRequests,
	"insufficient_quota":        http.StatusTooManyRequests,
	"server_error":              http.StatusInternalServerError,
	"api_error":                 http.StatusInternalServerError,
	"server_is_overloaded":      http.StatusServiceUnavailable,
	"unavailable_error":         http.StatusServiceUnavailable,
	"timeout_error":             http.StatusGatewayTimeout,
	"overloaded_error":          statusOverloaded,
}

// InBandError is a failure that a provider reported inside a 200, as a whole body or as an event.
type InBandError struct {
	// Body is the provider's own text. It may hold a prompt or a secret, so Error leaves it out.
	Body []byte
}

func (*InBandError) Error() string { return "the provider reported an error within its answer" }

// IsErrorBody reports whether Body is an ordinary error object that can be relayed as it is. A failed response or
// a stream's chunk is not.
func (e *InBandError) IsErrorBody() bool {
	body := rawjson.View(e.Body)
	return body.Get("error").IsObject() && !body.Get("choices").Exists() && !body.Get("output").Exists()
}

// reportsFailure reports whether a top-level field of an answer or an event says that it failed.
func reportsFailure(key string, value gjson.Result) bool {
	switch key {
	case "error":
		return value.IsObject() || value.Str != ""
	case "type", "object":
		return value.Str == "error" || value.Str == "response.failed"
	case "status":
		return value.Str == "failed"
	case "x_groq":
		return value.Get("error").Str != ""
	case "choices":
		if !strings.Contains(value.Raw, `"error"`) { // a search is much cheaper than a parse
			return false
		}
		failed := false
		value.ForEach(func(_, choice gjson.Result) bool {
			failed = choice.Get("finish_reason").Str == "error"
			return !failed
		})
		return failed
	}
	return false
}
