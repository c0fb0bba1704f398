package persistence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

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
	// Beside a recorder of the first release, the database may have none of the additions.
	horizon, err := deletedBefore(ctx, l.reader)
	if err != nil && !l.engine.isMissingTable(err) {
		return nil, readError(err)
	}
	plan := newReportPlan(l, q, err == nil)
	q.From, q.To = wholeHourBefore(horizon, q.From), wholeHourBefore(horizon, q.To)
	var sums []reportRow
	if err := plan.query(spansOf(q)).Scan(ctx, &sums); err != nil && !l.engine.isMissingTable(err) {
		return nil, readError(err)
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

// wholeHourBefore rounds a time down to its hour, if the single jobs that could split that hour are gone.
func wholeHourBefore(horizon int64, t time.Time) time.Time {
	if ledgerTime(t) < horizon {
		return t.Truncate(time.Hour)
	}
	return t
}

// spansOf picks the smallest tables that can answer q. It gives at least one span.
func spansOf(q api.UsageQuery) []span {
	rollups := []rollup{tenantDays, hours}
	if slices.Contains(q.GroupBy, "hour") {
		rollups = []rollup{hours}
	} else if slices.ContainsFunc(q.GroupBy, func(g string) bool { return g == "tier" || g != "tenant" && slices.Contains(labelColumns, g) }) {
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
		Tier:     ifGrouped("tier", r.Tier),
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
		CostUSD:           toUSD(r.CostNanoUSD),
		SavedUSD:          toUSD(r.SavedNanoUSD),
		UnpricedRequests:  r.UnpricedRequests,
		EstimatedRequests: r.EstimatedRequests,
	}
}
