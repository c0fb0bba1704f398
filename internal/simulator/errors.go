package simulator

import "net/http"

// errorKind is one kind of error in the words of both APIs.
type errorKind struct {
	status                          int
	openAIType, code, anthropicType string
}

var (
	badRequest   = errorKind{http.StatusBadRequest, "invalid_request_error", "invalid_request", "invalid_request_error"}
	unauthorized = errorKind{http.StatusUnauthorized, "invalid_request_error", "invalid_api_key", "authentication_error"}
	notFound     = errorKind{http.StatusNotFound, "invalid_request_error", "unknown_url", "not_found_error"}
	rateLimited  = errorKind{http.StatusTooManyRequests, "rate_limit_error", "rate_limit_exceeded", "rate_limit_error"}
	serverError  = errorKind{http.StatusInternalServerError, "server_error", "server_error", "api_error"}
)

type errorBody struct {
	Type  string      `json:"type,omitempty"`
	Error errorDetail `json:"error"`
}

type errorDetail struct {
	Type    string `json:"type"`
	Code    string `json:"code,omitempty"`
	Message string `json:"message"`
}

func writeError(w http.ResponseWriter, route Route, kind errorKind, message string) {
	body := errorBody{Error: errorDetail{Type: kind.openAIType, Code: kind.code, Message: message}}
	if route == Messages || route == CountTokens {
		body = errorBody{Type: "error", Error: errorDetail{Type: kind.anthropicType, Message: message}}
	}
	writeJSON(w, kind.status, body)
}
