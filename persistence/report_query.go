package persistence

import (
	"slices"
	"strings"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/api"
)

// reportPlan builds a report's query.
type reportPlan struct {
	ledger *Ledger
	groups []string
	tenant string
	// extended is set if the database has tiers, savings and charges.
	extended bool
}

func newReportPlan(l *Ledger, q api.UsageQuery, extended bool) reportPlan {
	plan := reportPlan{ledger: l, tenant: q.Tenant, extended: extended}
	for _, group := range q.GroupBy {
		if !slices.Contains(plan.groups, group) {
			plan.groups = append(plan.groups, group)
		}
	}
	return plan
}

// part is one table's share of a report.
type part struct {
	span
	// ownTier counts each row under its own tier, and not under the standard one. negated subtracts the rows.
	ownTier, negated bool
}

// tiersOf names the rollup that has the other tiers' share of each.
var tiersOf = map[string]rollup{hours.table: tierHours, days.table: tierDays}

// query is one statement, so that it sees all tables at one moment.
func (p reportPlan) query(spans []span) *bun.SelectQuery {
	var selects []any
	for _, s := range spans {
		for _, part := range p.partsOf(s) {
			selects = append(selects, p.partQuery(part))
		}
	}
	union := strings.Repeat(" UNION ALL ?", len(selects))[len(" UNION ALL "):]

	query := p.ledger.reader.NewSelect().TableExpr("("+union+") AS spans", selects...).Limit(maxReportRows + 1)
	for _, group := range p.groups {
		query.Column(group).Group(group).Order(group)
	}
	for _, column := range sumColumns {
		query.ColumnExpr("CAST(COALESCE(SUM(?0), 0) AS BIGINT) AS ?0", bun.Ident(column))
	}
	if slices.Contains(p.groups, "tier") { // nothing may be left on the standard tier
		query.Having("SUM(requests) > 0 OR SUM(cost_nano_usd) > 0")
	}
	return query
}

func (p reportPlan) partsOf(s span) []part {
	switch {
	case p.extended && s.table == jobsTable:
		return []part{{span: s, ownTier: true}, {span: span{chargesTable, s.from, s.to}, ownTier: true}}
	case p.extended && slices.Contains(p.groups, "tier"):
		// The standard tier's sums are the whole less the other tiers'.
		others := span{tiersOf[s.table].table, s.from, s.to}
		return []part{{span: s}, {span: others, negated: true}, {span: others, ownTier: true}}
	default:
		return []part{{span: s}}
	}
}

func (p reportPlan) partQuery(part part) *bun.SelectQuery {
	query := p.ledger.rowsOfTenant(p.tenant).Table(part.table).Where("at >= ? AND at < ?", part.from, part.to)
	if part.table == chargesTable { // as in the rollups
		query.Where("cost_nano_usd > 0")
	}
	for _, group := range p.groups {
		switch {
		case group == "month":
			query.ColumnExpr(p.ledger.engine.monthOf("at") + ` AS "month"`)
		case group == "day":
			query.ColumnExpr(`at - at % ? AS "day"`, day)
		case group == "hour":
			query.ColumnExpr(`at - at % ? AS "hour"`, hour)
		case group == "tier" && !part.ownTier:
			query.ColumnExpr("? AS tier", standardTier)
		default:
			query.Column(group)
		}
	}
	for _, column := range sumColumns {
		query.ColumnExpr(p.amount(part, column)+" AS ?", bun.Ident(column))
	}
	return query
}

// amount returns the SQL for what each of a part's rows adds to a sum.
func (p reportPlan) amount(part part, column string) string {
	switch {
	case part.table == jobsTable && column == "requests":
		return "1"
	case part.table == chargesTable && !strings.HasSuffix(column, "_nano_usd"), !p.extended && column == "saved_nano_usd":
		return "0"
	case part.negated:
		return "-" + column
	default:
		return column
	}
}
