package persistence

import (
	"context"
	"fmt"
	"slices"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/internal/api"
)

// maxSearched bounds the rows that one page looks at. There are indexes only by tenant and by time.
const maxSearched = 20_000

var errNoRecords = api.LedgerUnavailable.Refuse("the ledger has no call records yet: it gets them when a recorder of this version has started")

// Call returns the record of an ended job, or nil. An empty tenant matches any.
func (l *Ledger) Call(ctx context.Context, id, tenant string) (*api.Call, error) {
	ready, err := l.hasRecords(ctx)
	if !ready {
		return nil, err
	}
	var rows []jobRow
	if err := l.rowsOfTenant(tenant).Model(&rows).Where("job_id = ?", storable(id)).Scan(ctx); err != nil || len(rows) == 0 {
		return nil, readError(err)
	}
	calls, err := l.records(ctx, rows)
	if err != nil {
		return nil, err
	}
	return &calls[0], nil
}

// Calls returns a page of records, by their ends, newest first. It returns nil if q.After names none.
func (l *Ledger) Calls(ctx context.Context, q api.CallQuery) (*api.CallList, error) {
	list := &api.CallList{Data: []api.Call{}}
	ready, err := l.hasRecords(ctx)
	if !ready || q.Status != "" && !q.Status.Ended() {
		return list, err
	}
	// The page lies in (floor, ceiling], apart from what the previous page had at the ceiling.
	floor, ceiling := ledgerTime(q.CreatedAfter)-1, lastInstant.UnixNano()
	var rows []jobRow
	page := matching(l.rowsOfTenant(q.Tenant).Model(&rows), q)
	if q.After != "" {
		var ends []int64
		err := l.rowsOfTenant(q.Tenant).Table(jobsTable).Column("at").Where("job_id = ?", storable(q.After)).Scan(ctx, &ends)
		if err != nil || len(ends) == 0 {
			return nil, readError(err)
		}
		ceiling = ends[0]
		page.Where("at < ? OR job_id < ?", ceiling, storable(q.After))
	}
	if q.Status != "" || q.Feature+q.Priority+q.Provider != "" || !q.CreatedBefore.IsZero() {
		floor, list.LastID, err = l.searchEnd(ctx, q.Tenant, floor, ceiling)
		if err != nil {
			return nil, readError(err)
		}
	}
	err = page.Where("at > ? AND at <= ?", floor, ceiling).OrderExpr("at DESC, job_id DESC").Limit(int64(q.Limit) + 1).Scan(ctx)
	if err != nil {
		return nil, readError(err)
	}
	list.HasMore = list.LastID != "" || len(rows) > q.Limit
	if len(rows) > q.Limit || list.LastID == "" && len(rows) > 0 {
		rows = rows[:min(len(rows), q.Limit)]
		list.LastID = rows[len(rows)-1].JobID
	}
	list.Data, err = l.records(ctx, rows)
	return list, err
}

// hasRecords is false with no error until a recorder has made the ledger.
func (l *Ledger) hasRecords(ctx context.Context) (bool, error) {
	if !l.engine.exists() {
		return false, nil
	}
	_, err := deletedBefore(ctx, l.reader)
	if l.engine.isMissingTable(err) {
		return false, errNoRecords
	}
	return err == nil, readError(err)
}

func (l *Ledger) rowsOfTenant(tenant string) *bun.SelectQuery {
	query := l.reader.NewSelect()
	if tenant != "" {
		query.Where("tenant = ?", storable(tenant))
	}
	return query
}

func matching(query *bun.SelectQuery, q api.CallQuery) *bun.SelectQuery {
	for column, value := range map[string]string{"status": string(q.Status), "feature": q.Feature, "priority": q.Priority} {
		if value != "" {
			query.Where("? = ?", bun.Ident(column), storable(value))
		}
	}
	if q.Provider != "" {
		query.Where("provider = ?0 OR pool = ?0", storable(q.Provider))
	}
	const createdAt = "(at / 1000000 - took_ms) * 1000000"
	if !q.CreatedAfter.IsZero() {
		query.Where(createdAt+" > ?", ledgerTime(q.CreatedAfter))
	}
	if !q.CreatedBefore.IsZero() {
		query.Where(createdAt+" < ?", ledgerTime(q.CreatedBefore))
	}
	return query
}

// searchEnd raises the floor if more than maxSearched rows lie above it. It then also names the last row that is left
// above, from which the next page goes on.
func (l *Ledger) searchEnd(ctx context.Context, tenant string, floor, ceiling int64) (_ int64, lastID string, err error) {
	var ends []int64
	err = l.rowsOfTenant(tenant).Table(jobsTable).Column("at").Where("at > ? AND at < ?", floor, ceiling).
		OrderExpr("at DESC").Offset(maxSearched).Limit(1).Scan(ctx, &ends)
	if err != nil || len(ends) == 0 {
		return floor, "", err
	}
	var ids []string
	err = l.rowsOfTenant(tenant).Table(jobsTable).Column("job_id").Where("at = ?", ends[0]).Scan(ctx, &ids)
	if err != nil || len(ids) == 0 { // retention has just deleted it, and so all that is older
		return ends[0] - 1, "", err
	}
	return ends[0] - 1, slices.Min(ids), nil
}

// records joins jobs with their charges.
func (l *Ledger) records(ctx context.Context, rows []jobRow) ([]api.Call, error) {
	calls := make([]api.Call, len(rows))
	if len(rows) == 0 {
		return calls, nil
	}
	ids := make([]string, len(rows))
	for i := range rows {
		ids[i] = rows[i].JobID
	}
	var charges []chargeRow
	if err := l.reader.NewSelect().Model(&charges).Where("job_id IN ?", bun.Tuple(ids)).Order("job_id", "late", "step").Scan(ctx); err != nil {
		return nil, readError(err)
	}
	for _, charge := range charges {
		row := &rows[slices.Index(ids, charge.JobID)]
		row.charges = append(row.charges, charge)
	}
	for i := range rows {
		calls[i] = rows[i].record()
	}
	return calls, nil
}

func readError(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("read the ledger: %w", err)
}
