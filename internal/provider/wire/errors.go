package wire

import (
	"cmp"
	"encoding/json"
	"net/http"

	"github.com/sluice-llm/sluice/internal/provider/wire/sse"
)

// The codes of a RequestError.
const (
	CodeInvalidJSON    = "invalid_json"
	CodeMissingModel   = "missing_model"
	CodeInvalidRequest = "invalid_request"
	CodeUntranslatable = "untranslatable"
)

const statusOverloaded = 529

// RequestError is a fault in the caller's request. Param names the field, where one is to blame.
type RequestError struct{ Code, Message, Param string }

func (e *RequestError) Error() string { return e.Message }

type errorDetail struct {
	Message string  `json:"message"`
	Type    string  `json:"type"`
	Param   *string `json:"param"`
	Code    *string `json:"code"`
}

type errorEnvelope struct {
	Type  string      `json:"type,omitempty"`
	Error errorDetail `json:"error"`
	// A Responses stream's error event has these at its top level.
	Code    string `json:"code,omitempty"`
	Message string `json:"message,omitempty"`
}

func newEnvelope(e Endpoint, status int, code, message, param string) errorEnvelope {
	envelope := errorEnvelope{Error: errorDetail{message, errorType(e, status), nullable(param), nullable(code)}}
	if e.isAnthropic() {
		envelope.Type = "error"
	}
	return envelope
}

func (e errorEnvelope) encode() []byte {
	body, _ := json.Marshal(e) // strings always encode
	return body
}

func nullable(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}

// ErrorBody is an error in the shape of the endpoint's API, or OpenAI's for any other route.
func ErrorBody(e Endpoint, status int, code, message, param string) []byte {
	return newEnvelope(e, status, code, message, param).encode()
}

// ErrorEvent is an error as a stream's event, on which the endpoint's SDKs raise an error.
func ErrorEvent(e Endpoint, status int, code, message string) []byte {
	return errorEvent(e, status, code, message, "")
}

func errorEvent(e Endpoint, status int, code, message, param string) []byte {
	envelope := newEnvelope(e, status, code, message, param)
	if e == Responses {
		// The API defines flat fields, but the SDKs raise only on an "error" key. Both are sent.
		envelope.Type, envelope.Code, envelope.Message = "error", code, message
	}
	return sse.Event{Name: envelope.Type, Data: envelope.encode()}.Append(nil)
}

// ProviderErrorEvent is a provider's error body as such an event. A body that is not JSON is left out.
func ProviderErrorEvent(e Endpoint, status int, body []byte) []byte {
	p := ReadError(body)
	return errorEvent(e, status, cmp.Or(p.Code, p.Type, "provider_error"), p.messageOr(status), p.Param)
}

// ReshapeError puts any provider's error body into the shape of the endpoint's API.
func ReshapeError(e Endpoint, status int, body []byte) []byte {
	p := ReadError(body)
	return ErrorBody(e, status, cmp.Or(p.Code, p.Type), p.messageOr(status), p.Param)
}

func errorType(e Endpoint, status int) string {
	switch {
	case status == http.StatusUnauthorized:
		return "authentication_error"
	case status == http.StatusPaymentRequired:
		return "billing_error"
	case status == http.StatusForbidden:
		return "permission_error"
	case status == http.StatusTooManyRequests:
		return "rate_limit_error"
	case !e.isAnthropic() && status >= 500:
		return "server_error"
	case !e.isAnthropic():
		return "invalid_request_error"
	case status == http.StatusNotFound:
		return "not_found_error"
	case status == http.StatusRequestEntityTooLarge:
		return "request_too_large"
	case status == http.StatusGatewayTimeout:
		return "timeout_error"
	case status == http.StatusServiceUnavailable || status == statusOverloaded:
		return "overloaded_error"
	case status >= 500:
		return "api_error"
	}
	return "invalid_request_error"
}
