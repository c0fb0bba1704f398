package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/litellm"
)

func importCommand() *cobra.Command {
	cmd := &cobra.Command{Use: "import", Short: "Print a configuration made from another gateway's", Args: cobra.NoArgs, RunE: func(cmd *cobra.Command, _ []string) error {
		return cmd.Help()
	}}
	cmd.AddCommand(&cobra.Command{
		Use:     "litellm FILE",
		Short:   "Import a LiteLLM proxy's config.yaml",
		Long:    "Prints a configuration for Sluice, and on standard error each setting that it left out. No secret is printed.",
		Example: "  sluice import litellm config.yaml > sluice.yaml",
		Args:    cobra.ExactArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			result, err := litellm.Import(args[0], os.LookupEnv)
			for _, remark := range result.Remarks {
				cmd.PrintErrln(remark)
			}
			if err == nil {
				_, err = cmd.OutOrStdout().Write(result.YAML)
			}
			return err
		},
	})
	return cmd
}
