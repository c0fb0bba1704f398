package client

import (
	"context"
	"net/http"
	"net/url"

	"github.com/sluice-llm/sluice/internal/api"
)

// Calls lists up to limit records of ended calls, newest first. Zero lists them all.
func (c *Client) Calls(ctx context.Context, filter JobFilter, after string, limit int) (api.CallList, error) {
	list, err := listPages[api.Call](ctx, c, "/v1/calls", filter, after, limit)
	return api.CallList(list), err
}

// Call reads one record.
func (c *Client) Call(ctx context.Context, id string) (api.Call, error) {
	return call[api.Call](ctx, c, request{method: http.MethodGet, path: "/v1/calls/" + url.PathEscape(id)})
}
