package cli

import (
	"errors"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
	"github.com/sluice-llm/sluice/internal/client"
)

func usageCommand() *cobra.Command {
	var filter client.UsageFilter
	var groups []string
	var asCSV bool
	cmd := &cobra.Command{
		Use:     "usage",
		Short:   "Report requests, tokens and cost",
		Example: "  sluice usage --group-by day,model --from 2026-01-01 --to 2026-02-01 --csv",
		Args:    cobra.NoArgs,
		RunE: run(func(v *invocation) error {
			for i := range groups {
				groups[i] = strings.TrimSpace(groups[i])
			}
			filter.GroupBy = strings.Join(groups, ",")
			if asCSV && v.json {
				return errors.New("choose --csv or --json, not both")
			}
			if asCSV {
				return v.relay(func(w io.Writer) error { return v.sluice.UsageCSV(v.ctx, filter, w) })
			}
			report, err := v.sluice.Usage(v.ctx, filter)
			if err != nil {
				return err
			}
			return v.show(report, func() { v.printUsage(groups, report.Data) })
		}),
	}
	flags := cmd.Flags()
	flags.StringSliceVar(&groups, "group-by", []string{"tenant", "feature", "provider"}, "any of "+strings.Join(api.UsageGroups, ", "))
	flags.StringVar(&filter.From, "from", "", "the start: a date in UTC, or an RFC 3339 time")
	flags.StringVar(&filter.To, "to", "", "the end, which is not included")
	flags.StringVar(&filter.Tenant, "tenant", "", "only this tenant")
	flags.BoolVar(&asCSV, "csv", false, "print CSV, with every column")
	return cmd
}

func (p printer) printUsage(groups []string, report []api.UsageRow) {
	if len(report) == 0 {
		p.say("No usage is booked for this selection.")
		return
	}
	var header []string
	for _, group := range groups {
		header = append(header, strings.ToUpper(group))
	}
	rows := [][]string{append(header, "REQUESTS", "ATTEMPTS", "INPUT TOKENS", "OUTPUT TOKENS", "COST", "UNPRICED", "SAVED")}
	var total api.UsageRow
	for _, row := range report {
		rows = append(rows, usageCells(groups, row))
		total.Requests += row.Requests
		total.Attempts += row.Attempts
		total.InputTokens += row.InputTokens
		total.OutputTokens += row.OutputTokens
		total.CostUSD += row.CostUSD
		total.SavedUSD += row.SavedUSD
		total.UnpricedRequests += row.UnpricedRequests
	}
	if len(report) > 1 {
		cells := usageCells(groups, total)
		cells[0] = "TOTAL"
		rows = append(rows, cells)
	}
	p.table(rows)
}

func usageCells(groups []string, row api.UsageRow) []string {
	cells := make([]string, len(groups))
	for i, group := range groups {
		cells[i] = row.Group(group)
	}
	return append(cells, number(row.Requests), number(row.Attempts), number(row.InputTokens),
		number(row.OutputTokens), dollars(row.CostUSD), number(row.UnpricedRequests), dollars(row.SavedUSD))
}
