package persistence

import (
	"context"

	"github.com/uptrace/bun"

	"github.com/sluice-llm/sluice/subjects"
)

const chargesTable = "usage_charges"

// chargeRow is what one endpoint bills for a job, beyond the job's last call. It adds cost and no request. Its
// tokens count in budgets, and not in reports.
type chargeRow struct {
	bun.BaseModel `bun:"usage_charges"`

	JobID string
	// Late is 1 for a charge that came in an event of its own. Step tells a job's charges of either kind apart.
	Late, Step int64
	At         int64
	labels
	Tier         string
	CostNanoUSD  int64 `bun:"cost_nano_usd"`
	SavedNanoUSD int64 `bun:"saved_nano_usd"`
	Tokens       int64
}

// chargesOf returns the charges that an event brings, whose row that is.
func chargesOf(e *subjects.UsageEvent, row *jobRow) []chargeRow {
	if e.Late != nil {
		return []chargeRow{{
			JobID: row.JobID, Late: 1, Step: int64(e.Late.Step), At: row.At, labels: row.labels, Tier: row.Tier,
			CostNanoUSD: row.CostNanoUSD, SavedNanoUSD: row.SavedNanoUSD, Tokens: row.InputTokens + row.OutputTokens,
		}}
	}
	if e.Steps == nil {
		return nil
	}
	var charges []chargeRow
	for i, c := range e.Steps.Charges {
		charge := chargeRow{
			JobID: row.JobID, Step: int64(i), At: row.At, labels: row.labels, Tier: tierName(c.Tier),
			CostNanoUSD: toNano(c.CostUSD), SavedNanoUSD: toNano(c.SavedUSD), Tokens: clampCount(c.Tokens),
		}
		charge.Provider, charge.Model = storable(c.Provider), storable(c.Model)
		charges = append(charges, charge)
	}
	return charges
}

// insertCharges inserts those that are not there yet, and returns them.
func insertCharges(ctx context.Context, tx bun.Tx, charges []chargeRow) ([]chargeRow, error) {
	if len(charges) == 0 {
		return nil, nil
	}
	var inserted []chargeRow
	_, err := tx.NewInsert().Model(&charges).On("CONFLICT (job_id, late, step) DO NOTHING").Returning("*").Exec(ctx, &inserted)
	return inserted, err
}

func (c *chargeRow) sum() sumRow {
	return sumRow{
		At: c.At, labels: c.labels, Tier: c.Tier, ChargeTokens: c.Tokens,
		amounts: amounts{CostNanoUSD: c.CostNanoUSD, SavedNanoUSD: c.SavedNanoUSD},
	}
}
