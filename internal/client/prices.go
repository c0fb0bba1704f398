package client

import (
	"context"
	"net/http"

	"github.com/sluice-llm/sluice/internal/api"
)

// Prices reads what every configured model costs or, if model is set, the targets of that name.
func (c *Client) Prices(ctx context.Context, model string) (api.Prices, error) {
	return call[api.Prices](ctx, c, request{method: http.MethodGet, path: "/v1/prices", query: query(map[string]string{"model": model})})
}
