package cli

import (
	"errors"

	"github.com/spf13/cobra"

	"github.com/sluice-llm/sluice/internal/api"
)

func probeCommand() *cobra.Command {
	var probe api.Probe
	cmd := &cobra.Command{
		Use:     "probe PROVIDER",
		Short:   "Try a provider whose last call failed, with one small call",
		Example: "  sluice probe main --model gpt-5",
		Args:    cobra.ExactArgs(1),
		RunE: run(func(v *invocation) error {
			probe.Provider = v.args[0]
			result, err := v.sluice.Probe(v.ctx, probe)
			if err != nil {
				return err
			}
			err = v.show(result, func() {
				switch {
				case !result.Called:
					v.say("No call to %s has failed since its last answer, so none was made.", result.Provider)
				case result.Up:
					v.say("%s answers for %s.", result.Provider, result.Model)
				case result.Error != nil:
					v.say("%s", result.Error.Message)
				}
			})
			if err == nil && !result.Up {
				return errors.New("the probe failed")
			}
			return err
		}),
	}
	cmd.Flags().StringVar(&probe.Model, "model", "", "the provider's name for the model (default the one that failed last)")
	return cmd
}
