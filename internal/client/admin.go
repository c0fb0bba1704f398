package client

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/url"

	"github.com/sluice-llm/sluice/internal/api"
)

// Status reads every quota's limits, use and queues.
func (c *Client) Status(ctx context.Context) (api.Status, error) {
	return call[api.Status](ctx, c, request{method: http.MethodGet, path: "/v1/status"})
}

// ChangeLimits overrides one quota's limits.
func (c *Client) ChangeLimits(ctx context.Context, change api.LimitsChange) (api.QuotaStatus, error) {
	return call[api.QuotaStatus](ctx, c, request{method: http.MethodPut, path: "/v1/limits", body: change})
}

// Pause adds a pause and returns those in force.
func (c *Client) Pause(ctx context.Context, pause api.Pause) (api.Pauses, error) {
	return call[api.Pauses](ctx, c, request{method: http.MethodPost, path: "/v1/pause", body: pause})
}

// Resume lifts a pause and returns those still in force.
func (c *Client) Resume(ctx context.Context, pause api.Pause) (api.Pauses, error) {
	return call[api.Pauses](ctx, c, request{method: http.MethodPost, path: "/v1/resume", body: pause})
}

// Probe tests a provider whose last call failed.
func (c *Client) Probe(ctx context.Context, probe api.Probe) (api.Probed, error) {
	return call[api.Probed](ctx, c, request{method: http.MethodPost, path: "/v1/probe", body: probe})
}

// CreateKey returns the key with its secret.
func (c *Client) CreateKey(ctx context.Context, key api.Key) (api.Key, error) {
	return call[api.Key](ctx, c, request{method: http.MethodPost, path: "/v1/keys", body: key})
}

// Keys lists the keys that were made at run time.
func (c *Client) Keys(ctx context.Context) (api.KeyList, error) {
	return call[api.KeyList](ctx, c, request{method: http.MethodGet, path: "/v1/keys"})
}

// RevokeKey revokes a key and returns the edge's reply.
func (c *Client) RevokeKey(ctx context.Context, id string) (json.RawMessage, error) {
	return call[json.RawMessage](ctx, c, request{method: http.MethodDelete, path: "/v1/keys/" + url.PathEscape(id)})
}

func tenantPath(name string) string { return "/v1/tenants/" + url.PathEscape(name) }

// Tenant reads a tenant's plan and what it has spent.
func (c *Client) Tenant(ctx context.Context, name string) (api.Tenant, error) {
	return call[api.Tenant](ctx, c, request{method: http.MethodGet, path: tenantPath(name)})
}

// ChangeTenant sets a tenant's plan, or its own budget and limits.
func (c *Client) ChangeTenant(ctx context.Context, name string, change api.TenantChange) (api.Tenant, error) {
	return call[api.Tenant](ctx, c, request{method: http.MethodPut, path: tenantPath(name), body: change})
}

// UsageFilter holds a report's parameters as the user typed them. The edge validates them.
type UsageFilter struct {
	GroupBy, From, To, Tenant string
}

func (f UsageFilter) request(format string) request {
	return request{method: http.MethodGet, path: "/v1/usage", query: query(map[string]string{
		"group_by": f.GroupBy, "from": f.From, "to": f.To, "tenant": f.Tenant, "format": format,
	})}
}

// Usage reads a report.
func (c *Client) Usage(ctx context.Context, filter UsageFilter) (api.UsageReport, error) {
	return call[api.UsageReport](ctx, c, filter.request(""))
}

// UsageCSV writes a report to w.
func (c *Client) UsageCSV(ctx context.Context, filter UsageFilter, w io.Writer) error {
	return c.copyReply(ctx, filter.request("csv"), w)
}
