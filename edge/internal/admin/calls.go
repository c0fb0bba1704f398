package admin

import (
	"context"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
)

// Records reads the ledger's records of calls. Each method returns nil for an id that the tenant does not have.
type Records interface {
	Call(ctx context.Context, id, tenant string) (*api.Call, error)
	Calls(context.Context, api.CallQuery) (*api.CallList, error)
}

// GetCall shows one ended job's record.
func (h *Handlers) GetCall(c *web.Ctx, who access.Caller) error {
	id := c.Params("id")
	call, err := readLedger(h, c, h.Records != nil, func(ctx context.Context) (*api.Call, error) { return h.Records.Call(ctx, id, who.Scope) })
	if err == nil && call == nil {
		return api.NotFound.Refuse("the ledger has no call with that id; a call's record appears a moment after it ends")
	}
	return c.JSONOrError(call, err)
}

// ListCalls takes the filters of the list of jobs.
func (h *Handlers) ListCalls(c *web.Ctx, who access.Caller) error {
	who, err := who.Narrow(c.Query("tenant"))
	if err != nil {
		return err
	}
	q := c.NewQuery()
	asked := api.CallQuery{
		Tenant: who.Scope, Status: q.Status(), Feature: c.Query("feature"), Priority: c.Query("priority"), Provider: c.Query("provider"),
		After: c.Query("after"), Limit: q.Limit(100, 1000),
	}
	asked.CreatedAfter, asked.CreatedBefore = q.Period("created_after", "created_before")
	if q.Err() != nil {
		return q.Err()
	}
	list, err := readLedger(h, c, h.Records != nil, func(ctx context.Context) (*api.CallList, error) { return h.Records.Calls(ctx, asked) })
	if err == nil && list == nil {
		return web.ErrBadAfter
	}
	return c.JSONOrError(list, err)
}
