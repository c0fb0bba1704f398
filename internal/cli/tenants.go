package cli

import (
	"cmp"
	"errors"
	"strconv"
	"strings"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
)

func tenantsCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use: "tenants", Short: "Show a tenant's budget and limits, or change them", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error { return cmd.Help() },
	}
	cmd.AddCommand(setTenantCommand(), &cobra.Command{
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

func setTenantCommand() *cobra.Command {
	var (
		change api.TenantChange
		reset  bool
	)
	budget, limits := &change.Budget.Value, &change.Limits.Value
	cmd := &cobra.Command{
		Use:   "set TENANT",
		Short: "Put a tenant on a plan, or give it a budget or limits of its own",
		Long: "Put a tenant on a plan, or give it a budget or limits of its own.\n" +
			"What is left out stays as it is, and 0 returns a cap or a limit to the plan's.",
		Example: "  sluice tenants set acme --plan pro\n  sluice tenants set acme --monthly-usd 50 --hard --rpm 600\n  sluice tenants set acme --reset",
		Args:    cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			change.Budget.Given, change.Limits.Given = *budget != api.OwnBudget{}, *limits != api.OwnLimits{}
			if reset {
				return v.resetTenant()
			} else if change == (api.TenantChange{}) { // the edge would take that for a reset of the plan
				return errors.New("nothing to change")
			}
			return v.changeTenant(change)
		}),
	}
	flags := cmd.Flags()
	flags.Func("plan", "one of the configured plans, by `name`", func(plan string) error {
		change.Plan = &plan
		return nil
	})
	limitFlag(flags, &budget.DailyUSD, "daily-usd", "US dollars in a UTC day, as a `number`", parseRate)
	limitFlag(flags, &budget.MonthlyUSD, "monthly-usd", "US dollars in a UTC month, as a `number`", parseRate)
	limitFlag(flags, &budget.DailyTokens, "daily-tokens", "tokens in a UTC day, as a whole `number`", parseTokens)
	limitFlag(flags, &budget.MonthlyTokens, "monthly-tokens", "tokens in a UTC month, as a whole `number`", parseTokens)
	flags.BoolFunc("hard", "reserve each call's largest cost, so that the budget cannot be passed; --hard=false does not", func(text string) error {
		hard, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("must be true or false")
		}
		budget.Hard = &hard
		return nil
	})
	limitFlag(flags, &limits.RPM, "rpm", "requests a minute, as a `number`", parseRate)
	limitFlag(flags, &limits.TPM, "tpm", "tokens a minute, as a `number`", parseRate)
	limitFlag(flags, &limits.Concurrency, "concurrency", "calls at once, as a whole `number`", parseCount)
	flags.BoolVar(&reset, "reset", false, "return to the plan, budget and limits that the configuration gives")
	settings := []string{"plan", "daily-usd", "monthly-usd", "daily-tokens", "monthly-tokens", "hard", "rpm", "tpm", "concurrency"}
	for _, setting := range settings {
		cmd.MarkFlagsMutuallyExclusive(setting, "reset")
	}
	cmd.MarkFlagsOneRequired(append(settings, "reset")...)
	return cmd
}

func parseTokens(text string) (int64, error) {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0, errors.New("must be a whole number, like 200000")
	}
	return n, nil
}

// resetTenant names the budget and limits only if the tenant has its own, since an older edge refuses those fields.
func (v *invocation) resetTenant() error {
	tenant, err := v.sluice.Tenant(v.ctx, v.args[0])
	if err != nil {
		return err
	}
	change := api.TenantChange{Plan: new("")}
	if tenant.Own != (api.OwnTerms{}) {
		change.Budget, change.Limits = api.Nullable[api.OwnBudget]{Given: true, Null: true}, api.Nullable[api.OwnLimits]{Given: true, Null: true}
	}
	return v.changeTenant(change)
}

func (v *invocation) changeTenant(change api.TenantChange) error {
	tenant, err := v.sluice.ChangeTenant(v.ctx, v.args[0], change)
	if err != nil {
		return err
	}
	return v.showTenant(tenant)
}

func (p printer) showTenant(t api.Tenant) error {
	return p.show(t, func() {
		p.say("Tenant: %s", t.Tenant)
		p.say("Plan: %s", cmp.Or(t.Plan, "none"))
		p.printTerms(t)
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

func (p printer) printTerms(t api.Tenant) {
	origin := func(own bool) string {
		if own {
			return " (set for this tenant)"
		}
		return ""
	}
	var limits []string
	for _, limit := range []struct {
		name  string
		value float64
		own   bool
	}{
		{"rpm", t.Limits.RPM, t.Own.Limits.RPM != nil},
		{"tpm", t.Limits.TPM, t.Own.Limits.TPM != nil},
		{"concurrency", float64(t.Limits.Concurrency), t.Own.Limits.Concurrency != nil},
	} {
		if limit.value > 0 {
			limits = append(limits, limit.name+" "+number(limit.value)+origin(limit.own))
		}
	}
	if limits != nil {
		p.say("Limits: %s", strings.Join(limits, ", "))
	}
	switch ownBudget := t.Own.Budget != (api.OwnBudget{}); {
	case t.Budget.Hard && t.Budget.Spend == api.Spend{}:
		p.say("Budget: none, since it is hard%s but has no amount; set one, such as with --monthly-usd", origin(ownBudget))
	case t.Budget.Hard:
		p.say("Budget: hard%s, with %s and %s tokens charged this month, and %s and %s tokens reserved", origin(ownBudget),
			dollars(t.Charged.MonthlyUSD), number(t.Charged.MonthlyTokens), dollars(t.Reserved.MonthlyUSD), number(t.Reserved.MonthlyTokens))
	case ownBudget:
		p.say("Budget: not hard%s", origin(ownBudget))
	}
	if t.WaitsFor != "" {
		p.say("Waits for: %s", t.WaitsFor)
	}
}

func against[N int64 | float64](spent, budget N, format func(N) string) string {
	if budget == 0 {
		return format(spent)
	}
	return format(spent) + " of " + format(budget)
}
