package admin

import (
	"context"
	"encoding/csv"
	"errors"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/gofiber/fiber/v2"

	"github.com/sluice-llm/sluice/edge/internal/access"
	"github.com/sluice-llm/sluice/edge/internal/web"
	"github.com/sluice-llm/sluice/internal/api"
)

const reportTimeout = 30 * time.Second

func (h *Handlers) Usage(c *web.Ctx, who access.Caller) error {
	who, err := who.Narrow(c.Query("tenant"))
	if err != nil {
		return err
	}
	q, asked := c.NewQuery(), api.UsageQuery{Tenant: who.Scope}
	asked.From, asked.To = q.Period("from", "to")
	for group := range strings.SplitSeq(c.Query("group_by"), ",") {
		group = strings.TrimSpace(group)
		if group != "" && !slices.Contains(api.UsageGroups, group) {
			q.Refuse("group_by", "has the unknown group %.32q; the groups are %s", group, strings.Join(api.UsageGroups, ", "))
		} else if group != "" && !slices.Contains(asked.GroupBy, group) {
			asked.GroupBy = append(asked.GroupBy, group)
		}
	}
	format := c.Query("format", "json")
	if format != "json" && format != "csv" {
		q.Refuse("format", "must be json or csv")
	}
	if q.Err() != nil {
		return q.Err()
	}
	rows, err := readLedger(h, c, h.Reports != nil, func(ctx context.Context) ([]api.UsageRow, error) { return h.Reports.Report(ctx, asked) })
	if err != nil {
		return err
	} else if format == "csv" {
		return sendCSV(c, asked.GroupBy, rows)
	}
	return c.JSON(api.UsageReport{Data: append([]api.UsageRow{}, rows...)})
}

// readLedger runs a read for as long as the caller waits, and turns the database's errors into a refusal.
func readLedger[T any](h *Handlers, c *web.Ctx, reachable bool, read func(context.Context) (T, error)) (found T, err error) {
	if !reachable {
		return found, api.LedgerUnavailable.Refuse("this edge runs apart from its recorder, and needs database.url for usage reports and call records")
	}
	wanted := c.WhileConnected(h.Stages.Grace)
	ctx, cancel := context.WithTimeout(wanted, reportTimeout)
	defer cancel()
	found, err = read(ctx)
	if _, refused := errors.AsType[*api.Refusal](err); err != nil && !refused && wanted.Err() == nil {
		h.Log.Warn("a read of the ledger failed", "error", err)
		err = api.LedgerUnavailable.Refuse("the ledger's database does not answer; usage is still being collected")
	}
	return found, err
}

var usageColumns = []string{
	"requests", "attempts", "input_tokens", "output_tokens", "request_chars", "response_chars", "cost_usd",
	"unpriced_requests", "cache_read_tokens", "cache_write_tokens", "estimated_requests", "saved_usd",
}

func sendCSV(c *web.Ctx, groups []string, rows []api.UsageRow) error {
	records := [][]string{slices.Concat(groups, usageColumns)}
	count := func(n int64) string { return strconv.FormatInt(n, 10) }
	money := func(usd float64) string { return strconv.FormatFloat(usd, 'f', -1, 64) }
	for _, row := range rows {
		var record []string
		for _, group := range groups {
			record = append(record, asCellText(row.Group(group)))
		}
		records = append(records, append(record,
			count(row.Requests), count(row.Attempts), count(row.InputTokens), count(row.OutputTokens), count(row.RequestChars),
			count(row.ResponseChars), money(row.CostUSD), count(row.UnpricedRequests),
			count(row.CacheReadTokens), count(row.CacheWriteTokens), count(row.EstimatedRequests), money(row.SavedUSD)))
	}
	c.Set(fiber.HeaderContentType, "text/csv; charset=utf-8")
	c.Set(fiber.HeaderXContentTypeOptions, "nosniff")
	return csv.NewWriter(c).WriteAll(records)
}

// asCellText keeps a spreadsheet from running a name as a formula.
func asCellText(text string) string {
	if trimmed := strings.TrimLeft(text, " "); trimmed != "" && strings.ContainsAny(trimmed[:1], "=+-@\t\r\n") {
		return "'" + text
	}
	return text
}
