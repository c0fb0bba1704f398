package provider

import (
	"context"
	"errors"
	"net/http"
)

// ErrNoModelList means that a provider answers, but has no route that lists its models.
var ErrNoModelList = errors.New("it lists no models")

// Check signs in to the provider and lists its models, which costs nothing. Its error holds no secret or URL.
func (c *Client) Check(ctx context.Context) ([]string, error) {
	a := attempt{Client: c, watchdog: startWatchdog(ctx, c.timeouts)}
	defer a.watchdog.stop()
	if err := a.send(http.MethodGet, c.address.at("/models", "")); err != nil {
		return nil, errors.New(a.unreachable(err).Message)
	}
	defer a.reply.Body.Close()
	body, _ := a.readAll(nil) // if this fails, the status is enough
	switch status := a.reply.StatusCode; {
	case status == http.StatusNotFound || status == http.StatusMethodNotAllowed:
		return nil, ErrNoModelList
	case status >= http.StatusBadRequest:
		return nil, errors.New(a.failure(status, body, false).Message)
	}
	return c.Models(ctx)
}
