package client

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"

	"github.com/tidwall/gjson"
)

const maxErrorBytes = 64 << 10

// Error is a refusal by Sluice, or one by a provider that Sluice passed on.
type Error struct {
	// Status is 200 for an error in the middle of a stream.
	Status        int
	Code, Message string
}

func (e *Error) Error() string {
	if e.Code == "" {
		return e.Message
	}
	return fmt.Sprintf("%s (%s)", e.Message, e.Code)
}

// readError is lenient, since a code may be a number or null, and a proxy may answer in HTML.
func readError(status int, body []byte) *Error {
	detail := gjson.GetBytes(body, "error")
	e := &Error{Status: status, Code: detail.Get("code").String(), Message: detail.Get("message").String()}
	if detail.Type == gjson.String {
		e.Message = detail.Str
	}
	if e.Message == "" {
		e.Message = fmt.Sprintf("the server answered %d %s", status, http.StatusText(status))
	}
	return e
}

// ConnectionError means that no whole reply came.
type ConnectionError struct {
	URL   string
	Cause error
}

func (e *ConnectionError) Error() string {
	return fmt.Sprintf("no answer from %s: %v", e.URL, e.Cause)
}

func (e *ConnectionError) Unwrap() error { return e.Cause }

func (c *Client) connectionError(ctx context.Context, err error) error {
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if whole, ok := errors.AsType[*url.Error](err); ok {
		err = whole.Err
	}
	return &ConnectionError{URL: c.base, Cause: err}
}

// Transient reports whether an error is one that a restart of the edge can cause, and so worth a retry.
func Transient(err error) bool {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Status >= http.StatusInternalServerError
	}
	_, ok := errors.AsType[*ConnectionError](err)
	return ok
}
