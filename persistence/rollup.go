package persistence

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/uptrace/bun"
)

const (
	jobsTable = "usage_jobs"

	hour = int64(time.Hour)
	day  = 24 * hour
)

// rollup is a table of sums over one period, a UTC hour or day, in nanoseconds.
type rollup struct {
	table  string
	period int64
	// tenantOnly sums over all other labels, so that its size depends on the tenants alone.
	tenantOnly bool
	// byTier leaves out the standard tier, and sums each other tier apart. The other rollups cannot have the tier in
	// their keys, which a recorder of the first release names.
	byTier bool
}

var (
	hours      = rollup{table: "usage_hours", period: hour}
	days       = rollup{table: "usage_days", period: day}
	tenantDays = rollup{table: "usage_tenant_days", period: day, tenantOnly: true}
	tierHours  = rollup{table: "usage_tier_hours", period: hour, byTier: true}
	tierDays   = rollup{table: "usage_tier_days", period: day, byTier: true}
)

// sumColumns are added up in every rollup.
var sumColumns = append([]string{"requests"}, amountColumns...)

// sumRow is a row of a rollup, or of a report.
type sumRow struct {
	At int64
	labels
	Tier     string
	Requests int64
	amounts
	// ChargeTokens is stored only in the rollup that budgets are read from.
	ChargeTokens int64
}

// add counts newly inserted jobs and charges.
func (r rollup) add(ctx context.Context, tx bun.Tx, rows []sumRow) error {
	key, columns := append([]string{"at"}, labelColumns...), sumColumns
	if r.tenantOnly {
		key, columns = []string{"at", "tenant"}, append([]string{"charge_tokens"}, sumColumns...)
	}
	if r.byTier {
		key = append(key, "tier")
	}
	sums := r.sum(rows)
	if len(sums) == 0 {
		return nil
	}
	upsert := tx.NewInsert().Model(&sums).ModelTableExpr(r.table).
		Column(slices.Concat(key, columns)...).
		On("CONFLICT (" + strings.Join(key, ", ") + ") DO UPDATE")
	for _, column := range columns {
		upsert.Set("?0 = ?1.?0 + EXCLUDED.?0", bun.Ident(column), bun.Ident(r.table))
	}
	if _, err := upsert.Exec(ctx); err != nil {
		return fmt.Errorf("add to %s: %w", r.table, err)
	}
	return nil
}

func (r rollup) sum(rows []sumRow) []sumRow {
	type key struct {
		at int64
		labels
		tier string
	}
	var sums []sumRow
	place := map[key]int{}
	for _, row := range rows {
		k := key{at: roundDown(row.At, r.period), labels: row.labels}
		switch {
		case r.tenantOnly:
			k.labels = labels{Tenant: row.Tenant}
		case row.Requests == 0 && row.CostNanoUSD == 0: // a charge with no cost would make an empty row in reports
			continue
		case r.byTier && row.Tier == standardTier:
			continue
		case r.byTier:
			k.tier = row.Tier
		}
		i, ok := place[k]
		if !ok {
			i = len(sums)
			place[k] = i
			sums = append(sums, sumRow{At: k.at, labels: k.labels, Tier: k.tier})
		}
		sums[i].Requests += row.Requests
		sums[i].ChargeTokens += row.ChargeTokens
		sums[i].add(row.amounts)
	}
	return sums
}

// span is the rows of one table in [from, to).
type span struct {
	table    string
	from, to int64
}

// cover splits [from, to) into spans. It uses the coarsest rollup for the whole periods in the middle, then finer
// ones towards the ends, and single jobs for the rest.
func cover(from, to int64, rollups []rollup) []span {
	if from >= to {
		return nil
	}
	if len(rollups) == 0 {
		return []span{{jobsTable, from, to}}
	}
	r, finer := rollups[0], rollups[1:]
	first, last := roundDown(from+r.period-1, r.period), roundDown(to, r.period)
	if first >= last {
		return cover(from, to, finer)
	}
	return slices.Concat(cover(from, first, finer), []span{{r.table, first, last}}, cover(last, to, finer))
}

func roundDown(at, period int64) int64 { return at - at%period }
