package cli

import (
	"cmp"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
)

func tenantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tenants", Short: "Show a tenant's budget, or change its plan", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(setPlanCommand(), &cobra.Command{
		Use: "show TENANT", Short: "Show a tenant's plan and what it has spent", Args: cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			tenant, err := v.sluice.Tenant(v.ctx, v.args[0])
			if err != nil {
				return err
			}
			return v.showTenant(tenant)
		}),
	})
	return cmd
}

func setPlanCommand() *cobra.Command {
	var plan string
	cmd := &cobra.Command{
		Use:     "set TENANT",
		Short:   "Put a tenant on a plan",
		Example: "  sluice tenants set acme --plan pro",
		Args:    cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			tenant, err := v.sluice.SetPlan(v.ctx, v.args[0], plan)
			if err != nil {
				return err
			}
			return v.showTenant(tenant)
		}),
	}
	cmd.Flags().StringVar(&plan, "plan", "", "one of the configured plans")
	cmd.Flags().Bool("reset", false, "return to the plan that the configuration gives")
	cmd.MarkFlagsOneRequired("plan", "reset")
	cmd.MarkFlagsMutuallyExclusive("plan", "reset")
	return cmd
}

func (p printer) showTenant(t api.Tenant) error {
	return p.show(t, func() {
		p.say("Tenant: %s", t.Tenant)
		p.say("Plan: %s", cmp.Or(t.Plan, "none"))
		if t.StoredBytes != nil {
			p.say("Stored: %s", against(*t.StoredBytes, t.MaxStoredBytes, byteSize))
		}
		p.say("")
		p.table([][]string{
			{"PERIOD (UTC)", "TOKENS", "COST"},
			{"today", against(t.Spent.DailyTokens, t.Budget.DailyTokens, number), against(t.Spent.DailyUSD, t.Budget.DailyUSD, dollars)},
			{"this month", against(t.Spent.MonthlyTokens, t.Budget.MonthlyTokens, number), against(t.Spent.MonthlyUSD, t.Budget.MonthlyUSD, dollars)},
		})
	})
}

func against[N int64 | float64](spent, budget N, format func(N) string) string {
	if budget == 0 {
		return format(spent)
	}
	return format(spent) + " of " + format(budget)
}
