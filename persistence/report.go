package persistence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/api"
)

const maxReportRows = 100_000

// ErrTooManyRows means that a report has too many groups to answer with.
var ErrTooManyRows = fmt.Errorf("the report has more than %d rows: ask for a shorter time, one tenant or fewer groups", maxReportRows)

// Report adds up the jobs that q selects, sorted by its groups in their order.
// It is empty until a recorder has made the ledger.
func (l *Ledger) Report(ctx context.Context, q api.UsageQuery) ([]api.UsageRow, error) {
	for _, group := range q.GroupBy {
		if !slices.Contains(api.UsageGroups, group) {
			return nil, fmt.Errorf("unknown group %q: choose from %s", group, strings.Join(api.UsageGroups, ", "))
		}
	}
	if !l.engine.exists() {
		return []api.UsageRow{}, nil
	}
	var sums []reportRow
	if err := l.reportQuery(q).Scan(ctx, &sums); err != nil && !l.engine.isMissingTable(err) {
		return nil, fmt.Errorf("read the ledger: %w", err)
	}
	if len(sums) > maxReportRows {
		return nil, ErrTooManyRows
	}
	rows := make([]api.UsageRow, len(sums))
	for i := range sums {
		rows[i] = sums[i].public(q.GroupBy)
	}
	return rows, nil
}

// reportQuery is one statement, so that it sees all tables at one moment.
func (l *Ledger) reportQuery(q api.UsageQuery) *bun.SelectQuery {
	var groups []string
	for _, group := range q.GroupBy {
		if !slices.Contains(groups, group) {
			groups = append(groups, group)
		}
	}
	var parts []any
	for _, s := range spansOf(q) {
		parts = append(parts, l.spanQuery(s, groups, q.Tenant))
	}
	union := strings.Repeat(" UNION ALL ?", len(parts))[len(" UNION ALL "):]

	query := l.reader.NewSelect().TableExpr("("+union+") AS spans", parts...).Limit(maxReportRows + 1)
	for _, group := range groups {
		query.Column(group).Group(group).Order(group)
	}
	for _, column := range sumColumns {
		query.ColumnExpr("CAST(COALESCE(SUM(?0), 0) AS BIGINT) AS ?0", bun.Ident(column))
	}
	return query
}

// spansOf picks the smallest tables that can answer q. It gives at least one span.
func spansOf(q api.UsageQuery) []span {
	rollups := []rollup{tenantDays, hours}
	if slices.Contains(q.GroupBy, "hour") {
		rollups = []rollup{hours}
	} else if slices.ContainsFunc(q.GroupBy, func(g string) bool { return g != "tenant" && slices.Contains(labelColumns, g) }) {
		rollups = []rollup{days, hours}
	}
	if q.To.IsZero() {
		q.To = lastInstant
	}
	if spans := cover(ledgerTime(q.From), ledgerTime(q.To), rollups); len(spans) > 0 {
		return spans
	}
	return []span{{table: jobsTable}}
}

func ledgerTime(t time.Time) int64 {
	switch {
	case t.Before(firstInstant):
		t = firstInstant
	case t.After(lastInstant):
		t = lastInstant
	}
	return t.UnixNano()
}

func (l *Ledger) spanQuery(s span, groups []string, tenant string) *bun.SelectQuery {
	query := l.reader.NewSelect().Table(s.table).Where("at >= ? AND at < ?", s.from, s.to)
	if tenant != "" {
		query.Where("tenant = ?", storable(tenant))
	}
	for _, group := range groups {
		switch group {
		case "month":
			query.ColumnExpr(l.engine.monthOf("at") + ` AS "month"`)
		case "day":
			query.ColumnExpr(`at - at % ? AS "day"`, day)
		case "hour":
			query.ColumnExpr(`at - at % ? AS "hour"`, hour)
		default:
			query.Column(group)
		}
	}
	if s.table == jobsTable {
		return query.ColumnExpr("1 AS requests").Column(amountColumns...)
	}
	return query.Column(sumColumns...)
}

type reportRow struct {
	sumRow
	Month     string
	Day, Hour int64
}

func (r *reportRow) public(groups []string) api.UsageRow {
	ifGrouped := func(group, value string) *string {
		if !slices.Contains(groups, group) {
			return nil
		}
		return new(value)
	}
	return api.UsageRow{
		Tenant:   ifGrouped("tenant", r.Tenant),
		Feature:  ifGrouped("feature", r.Feature),
		Endpoint: ifGrouped("endpoint", r.Endpoint),
		Provider: ifGrouped("provider", r.Provider),
		Model:    ifGrouped("model", r.Model),
		Priority: ifGrouped("priority", r.Priority),
		Status:   ifGrouped("status", r.Status),
		Month:    ifGrouped("month", r.Month),
		Day:      ifGrouped("day", time.Unix(0, r.Day).UTC().Format(time.DateOnly)),
		Hour:     ifGrouped("hour", time.Unix(0, r.Hour).UTC().Format(time.RFC3339)),

		Requests:          r.Requests,
		Attempts:          r.Attempts,
		InputTokens:       r.InputTokens,
		OutputTokens:      r.OutputTokens,
		CacheReadTokens:   r.CacheReadTokens,
		CacheWriteTokens:  r.CacheWriteTokens,
		RequestChars:      r.RequestChars,
		ResponseChars:     r.ResponseChars,
		CostUSD:           float64(r.CostNanoUSD) / nanoPerUSD,
		UnpricedRequests:  r.UnpricedRequests,
		EstimatedRequests: r.EstimatedRequests,
	}
}
