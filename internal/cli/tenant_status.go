package cli

import (
	"fmt"

	"github.com/sluice-llm/sluice/internal/api"
)

// printTenants says whose jobs wait for their own limits, and who is near a budget.
func (p printer) printTenants(tenants []api.TenantStatus) {
	if len(tenants) == 0 {
		return
	}
	rows := [][]string{{"TENANT", "WAITING", "WAITS FOR", "BUDGET"}}
	for _, t := range tenants {
		row := []string{t.Tenant, "", "", ""}
		if t.WaitsFor == api.WaitsForReservations {
			row[1], row[2] = number(t.Waiting), "its hard budget's open reservations"
		} else if t.WaitsFor != "" {
			row[1], row[2] = number(t.Waiting), "its own "+t.WaitsFor+" limit"
		}
		if t.Budget != "" {
			row[3] = fmt.Sprintf("%.0f%% of %s", 100*t.Used, t.Budget)
		}
		rows = append(rows, row)
	}
	p.say("")
	p.table(rows)
}
