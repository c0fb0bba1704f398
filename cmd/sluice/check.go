package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/config"
	"github.com/sluice-llm/sluice/internal/pricesheet"
)

func checkCommand() *cobra.Command {
	var file, roleList string
	var connects bool
	cmd := &cobra.Command{
		Use:   "check --config FILE",
		Short: "Check a configuration",
		Args:  cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			var roles config.Roles
			var err error
			if roleList != "" {
				roles, err = config.ParseRoles(roleList)
				if err != nil {
					return err
				}
			}
			roles.Worker = roles.Worker || connects
			cfg, err := config.Load(file, roles)
			if err != nil {
				return err
			}
			list := pricesheet.ReadList(cmd.Context(), cfg, file)
			for _, warning := range append(pricesheet.ListWarning(list), pricesheet.BudgetWarnings(cfg, nil)...) {
				fmt.Fprintln(cmd.ErrOrStderr(), "warning:", warning)
			}
			pools := ""
			if len(cfg.Pools) > 0 {
				pools = fmt.Sprintf(", pools: %d", len(cfg.Pools))
			}
			_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s is valid (providers: %d%s, model names: %d)\n", file, len(cfg.Providers), pools, len(cfg.Models))
			if err == nil && connects {
				err = connect(cmd.Context(), cfg, cmd.OutOrStdout())
			}
			return err
		},
	}
	cmd.Flags().StringVarP(&file, "config", "c", "", "the configuration `file`")
	cmd.Flags().StringVar(&roleList, "roles", "", "also check that the secrets of these `roles` are set")
	cmd.Flags().BoolVar(&connects, "connect", false, "also reach each provider with its credentials, without a paid call")
	_ = cmd.MarkFlagRequired("config") // the flag exists
	return cmd
}
